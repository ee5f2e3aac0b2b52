"""The paper's method on ROOT's TMVA, the engine that the paper used. `classic.py` runs this.

usage: python tmva_driver.py INPUT.npz OUTPUT.npz, with a Python that has ROOT, in a scratch folder.
The input holds X, z and X_test. The output holds the test galaxies' P_S, bin edges and the times.
"""

import sys
import time

import numpy as np
import ROOT

N_BINS, BACKGROUND_RATIO, GAP = 64, 5, 0.06
BDT = (
    "!H:!V:NTrees=100:MaxDepth=6:MinNodeSize=2%:nCuts=20:BoostType=AdaBoost:"
    "SeparationType=GiniIndex:PruneMethod=CostComplexity:PruneStrength=4.5:CreateMVAPdfs"
)

# The loops over galaxies are compiled, so that TMVA is not charged for Python's.
ROOT.gInterpreter.Declare("""
#include <TMVA/DataLoader.h>
#include <TMVA/Reader.h>
void add_galaxies(TMVA::DataLoader& loader, const char* kind, const double* X, int n, int bands) {
    for (int i = 0; i < n; ++i) {
        std::vector<double> row(X + i * bands, X + (i + 1) * bands);
        loader.AddEvent(kind, TMVA::Types::kTraining, row, 1.0);
        if (i < 10) loader.AddEvent(kind, TMVA::Types::kTesting, row, 1.0);  // TMVA wants a few
    }
}
void evaluate(TMVA::Reader& reader, float* row, const double* X, int n, int bands, double fraction,
              double* P) {
    for (int i = 0; i < n; ++i) {
        std::copy(X + i * bands, X + (i + 1) * bands, row);
        P[i] = reader.GetProba("BDT", fraction, reader.EvaluateMVA("BDT"));
    }
}
""")


def train(name, signal, background):
    factory = ROOT.TMVA.Factory(name, "Silent:!DrawProgressBar:AnalysisType=Classification")
    loader = ROOT.TMVA.DataLoader("forests")
    for band in range(signal.shape[1]):
        loader.AddVariable(f"m{band}", "F")
    ROOT.add_galaxies(loader, "Signal", signal, *signal.shape)
    ROOT.add_galaxies(loader, "Background", background, *background.shape)
    loader.PrepareTrainingAndTestTree(ROOT.TCut(""), "!V")
    factory.BookMethod(loader, ROOT.TMVA.Types.kBDT, "BDT", BDT)
    factory.TrainAllMethods()


def load(name, row):
    reader = ROOT.TMVA.Reader("Silent")
    for band in range(len(row)):
        reader.AddVariable(f"m{band}", row[band:])
    reader.BookMVA("BDT", f"forests/weights/{name}_BDT.weights.xml")
    return reader


def main(input_path, output_path):
    X, z, X_test = (np.load(input_path)[name] for name in ("X", "z", "X_test"))
    edges, rng = np.quantile(z, np.linspace(0, 1, N_BINS + 1)), np.random.default_rng(0)
    bin_of = np.searchsorted(edges[1:-1], z)

    def train_bin(b):
        signal, far = X[bin_of == b], X[(z < edges[b] - GAP) | (z > edges[b + 1] + GAP)]
        train(f"bin{b}", signal, rng.permutation(far)[: BACKGROUND_RATIO * len(signal)])

    train_bin(0)  # ROOT compiles its bindings on first use
    started = time.perf_counter()
    for b in range(N_BINS):
        train_bin(b)
    train_seconds = time.perf_counter() - started

    row, P = np.zeros(X.shape[1], np.float32), np.zeros((N_BINS, len(X_test)))
    readers = [load(f"bin{b}", row) for b in range(N_BINS)]
    ROOT.evaluate(readers[0], row, X_test, 1, X.shape[1], 0.5, P[0])
    started = time.perf_counter()
    for b, reader in enumerate(readers):
        ROOT.evaluate(reader, row, X_test, *X_test.shape, np.mean(bin_of == b), P[b])
    seconds = train_seconds, time.perf_counter() - started
    np.savez(output_path, P=P.T, edges=edges, seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
