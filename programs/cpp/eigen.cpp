// Eigen: dense products and factorisations, and a sparse Cholesky solver on a grid.
#include <Eigen/Dense>
#include <Eigen/SparseCholesky>

#include "../common.h"

static_assert(EIGEN_WORLD_VERSION == 3 && EIGEN_MAJOR_VERSION == 4);
using Eigen::MatrixXd, Eigen::VectorXd;

static const auto random_real = [] { return next_random() % 2001 / 1000.0 - 1; };

static void absorb_vector(const VectorXd &vector) { absorb_bytes(vector.data(), vector.size() * sizeof(double)); }

static void dense(int size) {
    MatrixXd matrix = MatrixXd::NullaryExpr(size, size, random_real);
    VectorXd wanted = VectorXd::NullaryExpr(size, random_real);
    VectorXd solution = matrix.partialPivLu().solve(wanted);
    REQUIRE((matrix * solution - wanted).norm() < 1e-6);
    absorb_vector(solution);
    MatrixXd square = matrix * matrix;
    absorb_vector(Eigen::JacobiSVD<MatrixXd, Eigen::NoQRPreconditioner>(square.topLeftCorner(32, 32)).singularValues());
}

static void sparse(int side) {
    std::vector<Eigen::Triplet<double>> entries;
    for (int cell = 0; cell < side * side; cell++) {
        entries.emplace_back(cell, cell, 5 + random_real());
        if (cell % side > 0) entries.emplace_back(cell, cell - 1, -1);
        if (cell >= side) entries.emplace_back(cell, cell - side, -1);
    }
    Eigen::SparseMatrix<double> matrix(side * side, side * side);
    matrix.setFromTriplets(entries.begin(), entries.end());
    Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> solver(matrix);
    REQUIRE(solver.info() == Eigen::Success);
    absorb_vector(solver.solve(VectorXd::Ones(side * side)));
}

int main(int argc, char **argv) {
    for (int round = work(argc, argv); round > 0; round--) dense(120), sparse(40);
    return report();
}
