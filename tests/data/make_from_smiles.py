"""Writes textbook.xyz and large.xyz beside itself. It needs oard's Python package, with RDKit.

Each molecule is embedded and relaxed separately with a force field, so the endpoints have unrelated
conformers and atom orders. A reactant's atoms are in the order of its SMILES, hydrogens last.
"""

from collections.abc import Iterator
from pathlib import Path

import oard
from rdkit import Chem

TEXTBOOK = {
    "finkelstein": "[I-].ClCCC(C)C>>ICCC(C)C.[Cl-]",
    "walden-inversion": "[Br-].Cl[C@H](C)CCC>>Br[C@@H](C)CCC.[Cl-]",
    "kolbe-nitrile": "[C-]#N.BrCc1ccccc1F>>N#CCc1ccccc1F.[Br-]",
    "menshutkin": "N(C)(C)CC.ICC>>CC[N+](C)(C)CC.[I-]",
    "williamson": "[O-]CCC.BrCCC>>CCCOCCC.[Br-]",
    "epoxide-opening": "[S-]CC.O1C[C@H]1CC>>CCSC[C@H]([O-])CC",
    "e2-hydroxide": "[OH-].BrCCCCCC>>O.[Br-].C=CCCCC",
    "e2-ethoxide": "[O-]CC.ICCC(C)C>>OCC.[I-].C=CC(C)C",
    "cope": "C=CC(COC)CC=C>>COC/C=C/CCC=C",
    "oxy-cope": "C=CC(CC)(O)CC=C>>CC/C(O)=C\\CCC=C",
    "doering-roth": "C=C[C@H](CC)[C@H](CC)C=C>>CC/C=C/CC/C=C\\CC",
    "claisen": "C=C(CC)OCC(C)=C>>CCC(=O)CCC(C)=C",
    "johnson-claisen": "C=C(OC)OC/C=C/CC>>COC(=O)CC(CC)C=C",
    "aryl-claisen": "c1cc(CC)ccc1OCC=C>>C=CCC1C=C(CC)C=CC1=O",
    "diels-alder": "C=C(C)C(CC)=C.C=C>>CC1=C(CC)CCCC1",
    "cyclopentadiene-exo": "C1=CC=CC1.C(C(=O)CC)=C>>CCC(=O)[C@@H]1C[C@H]2C=C[C@@H]1C2",
    "cyclopentadiene-endo": "C1=CC=CC1.C(C(=O)CC)=C>>CCC(=O)[C@H]1C[C@H]2C=C[C@@H]1C2",
    "furan-exo": "c1ccco1.C(C(=O)OC)=C>>COC(=O)[C@@H]1C[C@H]2C=C[C@@H]1O2",
    "furan-endo": "c1ccco1.C(C(=O)OC)=C>>COC(=O)[C@H]1C[C@H]2C=C[C@@H]1O2",
    "huisgen": "[N-]=[N+]=NCCO.C#CCO>>OCCn1cc(CO)nn1",
    "cyclobutene-opening": "C1C=CC1CCCC>>C=C/C=C/CCCC",
    "conrotatory-opening": "[C@H]1(CC)C=C[C@H]1CC>>CC/C=C/C=C\\CC",
    "hexatriene-closure": "C=C/C=C\\C=C/CCC>>CCCC1C=CC=CC1",
    "hydrogen-shift-1-5": "C(CCO)/C=C\\C=C>>OCC/C=C/C=C\\C",
    "carbonyl-ene": "C(CC)C=C.C=O>>CC/C=C/CCO",
    "ester-pyrolysis": "O=C(CC)OCCCC>>OC(=O)CC.C=CCC",
    "decarboxylation": "OC(=O)CC(=O)CCC>>O=C=O.C=C(O)CCC",
    "hydroboration": "B.C=CCC(C)C>>BCCCC(C)C",
    "hydrogen-abstraction": "[CH2]C.C(C)(C)CCC>>CC.[C](C)(C)CCC",
    "radical-5-exo": "[CH2]CC(C)(C)CC=C>>[CH2]C1CCC(C)(C)C1",
    "keto-enol-with-water": "CC(=O)CC(C)C.O>>C=C(O)CC(C)C.O",
    "pyridone-with-water": "[nH]1c(=O)ccc(C)c1CC.O>>n1c(O)ccc(C)c1CC.O",
    "imine-formation-and-cope": "NCCC(C=C)CC=C.C=O>>C=NCC/C=C/CCC=C.O",
}
# Conformers in which no hydrogen lies anti to the leaving group.
SEEDS = {"e2-hydroxide": 5, "e2-ethoxide": 1}
LARGE = {
    "aryl-claisen": "C=CCOc1ccc(cc1)CCC(=O)OCCCC>>C=CCC1C=C(CCC(=O)OCCCC)C=CC1=O",
    "claisen": "C=C(CCc1ccccc1)OC/C=C/CCOC(C)=O>>O=C(CCc1ccccc1)CC(CCOC(C)=O)C=C",
    "cope": "C=CC(CCCOc1ccccc1)CC(CCCC)=C>>C(CCCOc1ccccc1)=CCCC(CCCC)=C",
    "diels-alder": "C=C(CCCC)C=C.C=CC(=O)OCCOc1ccccc1>>CCCCC1=CCC(C(=O)OCCOc2ccccc2)CC1",
    "huisgen": "[N-]=[N+]=NCCOCCOc1ccccc1.C#CCNC(=O)OC(C)(C)C"
    ">>c1ccccc1OCCOCCn1cc(CNC(=O)OC(C)(C)C)nn1",
    "ester-pyrolysis": "O=C(CCCCCCCCC)OCCCCCCCC>>OC(=O)CCCCCCCCC.C=CCCCCCC",
    "decarboxylation": "OC(=O)C(CCCCCC)C(=O)CCc1ccc(OC)cc1>>O=C=O.CCCCCCC=C(O)CCc1ccc(OC)cc1",
    "hydrogen-shift": "C(CCCCCCOC(=O)c1ccccc1)/C=C\\C=CCCCCC"
    ">>C(/CCCCCCOC(=O)c1ccccc1)=C\\C=C/CCCCCC",
    "cyclobutene-opening": "C1C=CC1CCN(CCCC)C(=O)CCCc1ccccc1>>C=C/C=C/CCN(CCCC)C(=O)CCCc1ccccc1",
    "tautomerisation": "CC(=O)CCCCN(CCCCC)S(=O)(=O)c1ccc(C)cc1"
    ">>C=C(O)CCCCN(CCCCC)S(=O)(=O)c1ccc(C)cc1",
    "ene": "C(CCCCCOCCCC)C=C.C(CCCCCC)=O>>CCCCOCCCCC/C=C/CC(O)CCCCCC",
}


def format_frames(name: str, smiles: str) -> Iterator[str]:
    reaction = oard.Reaction.from_smiles(smiles, seed=SEEDS.get(name, 0))
    state = f"charge={reaction.charge} multiplicity={reaction.multiplicity}"
    for role, endpoint in (("reactant", reaction.reactant), ("product", reaction.product)):
        yield f"{len(endpoint.numbers)}\nid={name} role={role} {state}\n"
        for number, (x, y, z) in zip(endpoint.numbers, endpoint.coordinates, strict=True):
            symbol = Chem.GetPeriodicTable().GetElementSymbol(int(number))
            yield f"{symbol} {x:.3f} {y:.3f} {z:.3f}\n"


for file, reactions in (("textbook.xyz", TEXTBOOK), ("large.xyz", LARGE)):
    lines = (line for entry in reactions.items() for line in format_frames(*entry))
    Path(__file__).with_name(file).write_text("".join(lines))
