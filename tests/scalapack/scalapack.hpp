#pragma once

// A program written for ScaLAPACK: its grid, its matrices and its product.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <krylith/dense.hpp>
#include <vector>

#include "core/types.hpp"

extern "C" {
int Csys2blacs_handle(MPI_Comm communicator);
void Cblacs_gridinit(int* context, const char* order, int rows, int columns);
void Cblacs_gridinfo(int context, int* rows, int* columns, int* row, int* column);
void Cblacs_gridexit(int context);
int numroc_(const int* length, const int* block, const int* place, const int* first, const int* parts);
void pdgemm_(const char* op_a, const char* op_b, const int* m, const int* n, const int* k, const double* alpha,
             const double* a, const int* ia, const int* ja, const int* a_descriptor, const double* b, const int* ib,
             const int* jb, const int* b_descriptor, const double* beta, double* c, const int* ic, const int* jc,
             const int* c_descriptor);
}

namespace krylith::scalapack {

struct Grid {
    explicit Grid(ProcessGrid wanted) : shape(wanted), context(Csys2blacs_handle(MPI_COMM_WORLD)) {
        Cblacs_gridinit(&context, shape.column_major ? "C" : "R", shape.rows, shape.columns);
        Cblacs_gridinfo(context, &shape.rows, &shape.columns, &row, &column);
    }
    Grid(const Grid&) = delete;
    Grid& operator=(const Grid&) = delete;
    ~Grid() { Cblacs_gridexit(context); }

    ProcessGrid shape;
    int context;
    int row = 0;
    int column = 0;
};

/// Filled with noise, the gaps between its columns too.
struct Matrix {
    Matrix(const Grid& grid, int rows, int columns, std::array<int, 2> block, std::array<int, 2> first, int gap) {
        const int own_rows = numroc_(&rows, &block[0], &grid.row, &first[0], &grid.shape.rows);
        const int own_columns = numroc_(&columns, &block[1], &grid.column, &first[1], &grid.shape.columns);
        const int stride = std::max(1, own_rows + gap);
        descriptor = {1, grid.context, rows, columns, block[0], block[1], first[0], first[1], stride};
        values.resize(Index{stride} * std::max(1, own_columns));
        const std::uint64_t seed = ((Index{rows} * 31 + block[0]) * 31 + grid.row) * 31 + grid.column;
        for (Index i = 0; i < std::ssize(values); ++i) values[i] = noise(seed, i);
    }

    [[nodiscard]] BlockCyclic<const double> input() const {
        return BlockCyclic<const double>::described_by(values.data(), descriptor.data());
    }
    [[nodiscard]] BlockCyclic<double> output() {
        return BlockCyclic<double>::described_by(values.data(), descriptor.data());
    }

    std::array<int, 9> descriptor{};
    std::vector<double> values;
};

inline void gemm(char op_a, char op_b, double alpha, const Matrix& a, const Matrix& b, double beta, Matrix& c) {
    const int one = 1;
    pdgemm_(&op_a, &op_b, &c.descriptor[2], &c.descriptor[3], &a.descriptor[op_a == 'n' ? 3 : 2], &alpha,
            a.values.data(), &one, &one, a.descriptor.data(), b.values.data(), &one, &one, b.descriptor.data(), &beta,
            c.values.data(), &one, &one, c.descriptor.data());
}

}  // namespace krylith::scalapack
