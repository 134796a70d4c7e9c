"""Chooses each proposal so that a partial run keeps the proportions of the quotas."""

from collections import Counter
from random import Random

from .attempts import Attempt
from .chemistry import Chemistry
from .proposal import Proposal
from .quotas import OVER_25_ATOMS, SADDLES_SUFFIX, TOTAL, count_traits, predict_traits
from .reaction import Reaction
from .store import Results

# Each quota is scheduled this factor ahead of the total, so that all are met before it.
LEAD_FACTOR = 1.15
# The priority of sampling from any mechanism; a small quota with no reactions has about 1.
TOTAL_PRIORITY = 0.3
# The fraction of proposals over 25 atoms that is kept, unless their quota was the one chosen.
LARGE_PROPOSAL_FRACTION = 0.4
# Samples without a new proposal, after which a quota is exhausted.
MAX_SAMPLE_COUNT = 2000
# Proposals without a reaction, after which a mechanism or a quota is abandoned.
MAX_FAILURE_COUNT = 100


class QuotaScheduler:
    def __init__(self, chemistry: Chemistry, results: Results, scale: float, seed: int) -> None:
        self.chemistry, self.results = chemistry, results
        self.targets = chemistry.compute_targets(scale)
        self.counts = count_traits(results.groups.values())
        # By mechanism for all runs, and by any other trait for this run.
        self.proposal_counts = Counter(attempt.mechanism for attempt in results.attempts.values())
        self.proposed_keys = set(results.attempts)
        self.sampled_traits = {name: Counter[str]() for name in chemistry.mechanisms}
        self.exhausted_quotas: set[str] = set()
        # A resumed run gets a new sequence, which avoids resampling the recorded proposals.
        self.random = Random(f"{seed}/{len(self.proposed_keys)}")

    def record_result(self, attempt: Attempt, reactions: list[Reaction]) -> None:
        self.counts.update(count_traits(self.results.add([attempt], reactions).groups.values()))

    @property
    def unmet_quotas(self) -> list[str]:
        return [name for name, target in self.targets.items() if self.counts[name] < target]

    def _always_fails(self, trait: str) -> bool:
        return self.proposal_counts[trait] >= MAX_FAILURE_COUNT and not self.counts[trait]

    def _compute_priority(self, quota: str) -> float:
        trait = quota.removesuffix(SADDLES_SUFFIX)
        if trait == TOTAL:
            return TOTAL_PRIORITY
        progress = LEAD_FACTOR * min((self.counts[TOTAL] + 1) / self.targets[TOTAL], 1)
        deficit = max(1 - self.counts[quota] / self.targets[quota] / progress, 0)
        # This keeps a trait with a low yield from taking all the CPU time.
        success_rate = min((self.counts[trait] + 1) / (self.proposal_counts[trait] + 1), 1)
        # A large quota needs more proposals than a small one with the same relative deficit.
        size_factor = 1 + 10 * self.targets[quota] / self.targets[TOTAL]
        return float(deficit * success_rate**0.5 * size_factor)

    def _get_sampling_weight(self, mechanism: str, trait: str) -> float:
        """Falls with each sample while `mechanism` has never given `trait`."""
        counts = self.sampled_traits[mechanism]
        return 1.0 if counts[trait] else 1 / (1 + counts[TOTAL]) ** 2

    def _sample_with_trait(self, trait: str) -> Proposal | None:
        mechanisms = [name for name in self.chemistry.mechanisms if not self._always_fails(name)]
        if not mechanisms or self._always_fails(trait):
            return None
        if trait in mechanisms:
            mechanisms = [trait]
        for _ in range(MAX_SAMPLE_COUNT):
            weights = [self._get_sampling_weight(name, trait) for name in mechanisms]
            (mechanism,) = self.random.choices(mechanisms, weights)
            proposal = self.chemistry.sample_proposal(mechanism, self.random)
            traits = predict_traits(proposal) if proposal else {TOTAL}
            self.sampled_traits[mechanism].update(traits)
            if proposal is None or trait not in traits:
                continue
            is_optional_large = OVER_25_ATOMS in traits and trait != OVER_25_ATOMS
            if is_optional_large and self.random.random() > LARGE_PROPOSAL_FRACTION:
                continue
            key = proposal.step.key
            if key not in self.proposed_keys and key not in self.results.groups:
                self.proposed_keys.add(key)
                self.proposal_counts.update(traits)
                return proposal
        return None

    def choose_proposal(self) -> Proposal | None:
        """None when every quota is met or exhausted."""
        while quotas := [name for name in self.unmet_quotas if name not in self.exhausted_quotas]:
            priorities = [self._compute_priority(quota) + 1e-9 for quota in quotas]
            (quota,) = self.random.choices(quotas, priorities)
            if proposal := self._sample_with_trait(quota.removesuffix(SADDLES_SUFFIX)):
                return proposal
            self.exhausted_quotas.add(quota)
        return None
