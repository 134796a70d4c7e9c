//! Dynamic batching for LibTorch: threads that each work on one reaction submit their network calls, and
//! the calls that arrive while the device is busy run as one batch.

use std::collections::VecDeque;
use std::mem::discriminant;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};

use itertools::{Itertools, izip};
use tch::Tensor;

use super::engine::{Call, Engine};
use super::network::{ForwardPass, Network, Outputs};
use crate::error::{Error, Result};
use crate::tensor::{Matrix, Pairs, TorchWeights};

/// Concurrent batches: while one runs on the device, the others are assembled or split on the host.
const MAX_RUNNING_BATCHES: usize = 2;
/// The limit on a batch's ordered atom pairs, with its systems padded to the largest.
const MAX_PADDED_PAIRS: usize = 1 << 20;
/// Calling threads per core on CUDA, most of which wait for a batch at any time.
const CUDA_CALLERS_PER_CORE: usize = 32;

/// The outputs of a call, and the values of their `distances`.
type Response = (Outputs<Tensor>, Matrix);

pub struct Pool {
    weights: TorchWeights,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Request>,
    running_count: usize,
}

struct Request {
    /// The atom count of each system.
    atom_counts: Vec<usize>,
    call: Call<Tensor>,
    sender: Sender<Message>,
}

/// What a waiting caller receives.
enum Message {
    Response(Result<Response>),
    /// The caller is to run this batch, which includes its own request.
    Batch(Vec<Request>),
}

/// The right to run one batch. Dropping it, also in a panic, dispatches the next batch.
struct Permit<'a>(&'a Pool);

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.lock_queue();
        queue.running_count -= 1;
        queue.dispatch_batches();
    }
}

impl Pool {
    pub fn new(weights: TorchWeights) -> Self {
        Self { weights, queue: Mutex::default() }
    }

    /// How many threads should call the pool for each core, so that its batches are large enough.
    pub fn get_callers_per_core(&self) -> usize {
        if self.weights.device().is_cuda() { CUDA_CALLERS_PER_CORE } else { 1 }
    }

    fn lock_queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve_batch(&self, network: &Network, requests: Vec<Request>) {
        let permit = Permit(self);
        let (atom_counts, calls, senders): (Vec<_>, Vec<_>, Vec<_>) = requests
            .into_iter()
            .map(|request| (request.atom_counts, request.call, request.sender))
            .multiunzip();
        let responses: Vec<_> = match self.compute_responses(network, &atom_counts.concat(), calls) {
            Ok(responses) => responses.into_iter().map(Ok).collect(),
            Err(error) => senders.iter().map(|_| Err(Error::Device(error.to_string()))).collect(),
        };
        drop(permit);
        for (sender, response) in senders.iter().zip(responses) {
            sender.send(Message::Response(response)).expect("a caller waits for its response");
        }
    }

    /// `calls` are all for the trunk or all for the refiner.
    fn compute_responses(
        &self,
        network: &Network,
        atom_counts: &[usize],
        calls: Vec<Call<Tensor>>,
    ) -> Result<Vec<Response>> {
        let (mut pair_inputs, mut atom_inputs, mut trunk_states) = (Vec::new(), Vec::new(), Vec::new());
        for call in calls {
            match call {
                Call::Trunk { atoms, pairs } => (pair_inputs.push(pairs), atom_inputs.push(atoms)),
                Call::Refiner { geometry, trunk } => (pair_inputs.push(geometry), trunk_states.push(trunk)),
            };
        }
        let row_counts = pair_inputs.iter().map(|input| input.row_count() as i64).collect_vec();
        let trunk_state = (!trunk_states.is_empty()).then(|| Tensor::f_cat(&trunk_states, 0)).transpose()?;
        let call = match &trunk_state {
            None => Call::Trunk { atoms: Matrix::stack(atom_inputs), pairs: Matrix::stack(pair_inputs) },
            Some(trunk) => Call::Refiner { geometry: Matrix::stack(pair_inputs), trunk },
        };
        let mut pass = ForwardPass { pairs: Pairs::complete(atom_counts.iter().copied()), dropout: None };
        let (outputs, values) = self.weights.create_backend().run(network, &mut pass, call)?;

        let [states, distances] =
            [outputs.state, outputs.distances].map(|tensor| tensor.f_split_with_sizes(&row_counts[..], 0));
        let mut first_row = 0;
        let create_response = |(state, distances, &row_count): (_, _, &i64)| {
            let rows = first_row..first_row + row_count as usize;
            first_row = rows.end;
            let mut own_values = Matrix::with_row_capacity(rows.len(), values.width());
            rows.for_each(|row| own_values.push_row(&values, row));
            (Outputs { state, distances }, own_values)
        };
        Ok(izip!(states?, distances?, &row_counts).map(create_response).collect())
    }
}

impl Queue {
    /// Sends each batch that may start to the caller of its first request, and so wakes no other thread.
    fn dispatch_batches(&mut self) {
        while self.running_count < MAX_RUNNING_BATCHES && !self.waiting.is_empty() {
            let batch = self.take_batch();
            self.running_count += 1;
            batch[0].sender.clone().send(Message::Batch(batch)).expect("a caller waits for its response");
        }
    }

    /// The oldest request, and those for the same stack that fit with it.
    fn take_batch(&mut self) -> Vec<Request> {
        let (mut batch, mut system_count, mut max_atom_count) = (Vec::<Request>::new(), 0, 0);
        for request in std::mem::take(&mut self.waiting) {
            let next_count = system_count + request.atom_counts.len();
            let next_max = request.atom_counts.iter().copied().fold(max_atom_count, usize::max);
            let is_compatible = |first: &Request| {
                discriminant(&first.call) == discriminant(&request.call)
                    && next_count * next_max.pow(2) <= MAX_PADDED_PAIRS
            };
            if batch.first().is_none_or(is_compatible) {
                (system_count, max_atom_count) = (next_count, next_max);
                batch.push(request);
            } else {
                self.waiting.push_back(request);
            }
        }
        batch
    }
}

impl Engine for &Pool {
    type State = Tensor;

    fn run(&mut self, network: &Network, pass: &mut ForwardPass, call: Call<&Tensor>) -> Result<Response> {
        let call = match call {
            Call::Trunk { atoms, pairs } => Call::Trunk { atoms, pairs },
            Call::Refiner { geometry, trunk } => Call::Refiner { geometry, trunk: trunk.shallow_clone() },
        };
        let atom_counts = pass.pairs.systems.iter().map(|system| system.atoms.len()).collect();
        let (sender, receiver) = channel();
        let mut queue = self.lock_queue();
        queue.waiting.push_back(Request { atom_counts, call, sender });
        queue.dispatch_batches();
        drop(queue);
        loop {
            match receiver.recv() {
                Ok(Message::Response(response)) => return response,
                Ok(Message::Batch(requests)) => self.serve_batch(network, requests),
                Err(_) => return Err(Error::Device("the thread that ran this call's batch panicked".into())),
            }
        }
    }
}
