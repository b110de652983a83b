// p?gemm, p?gesv and p?getrf.

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "bindings/blas/dispatch.hpp"
#include "bindings/blas/library_behind.hpp"

namespace krylith::blas {
namespace {

constinit Engine engine("libkrylith_blas_distributed.so");

constinit Behind grid_info("Cblacs_gridinfo");
constinit Behind grid_property("Cblacs_get");
constinit Behind to_communicator("Cblacs2sys_handle");
constinit Behind least_on_grid("Cigamn2d");
constinit Behind any_of_mpi("PMPI_Comm_rank");

/// A matrix argument: the array, where the rectangle starts, from 1, and the descriptor.
struct Argument {
    const void* values;
    int row;
    int column;
    const int* descriptor;

    [[nodiscard]] int context() const { return descriptor[1]; }
    /// ScaLAPACK's kind has nine entries. PBLAS also takes one of eleven, with a first block of another size.
    [[nodiscard]] bool is_plain() const { return descriptor[0] == 1; }
};

/// Nothing if this process is not in the grid, or the BLACS lacks a function that we need.
std::optional<Grid> grid_of(int context, const void* caller) {
    Grid grid{context, -1, -1, -1, -1, 0, to_communicator.find(caller)};
    for (Behind* function : {&grid_info, &grid_property, &to_communicator, &least_on_grid}) {
        if (function->find(caller) == nullptr) return {};
    }
    grid_info.get<void(int, int*, int*, int*, int*)>(caller)(context, &grid.rows, &grid.columns, &grid.row,
                                                             &grid.column);
    if (std::min({grid.rows, grid.columns, grid.row, grid.column}) < 0) return {};
    return grid;
}

/// Nothing if PBLAS would refuse it on all processes.
std::optional<Submatrix> submatrix(const Argument& argument, Index rows, Index columns, const Grid& grid) {
    const int* d = argument.descriptor;
    if ((!argument.is_plain() && d[0] != 2) || argument.context() != grid.context) return {};
    const int* blocks = argument.is_plain() ? d + 4 : d + 6;
    const Submatrix matrix{argument.values,
                           {Index{argument.row} - 1, rows, d[4], blocks[0], blocks[2], grid.rows},
                           {Index{argument.column} - 1, columns, d[5], blocks[1], blocks[3], grid.columns},
                           blocks[4]};
    const auto is_valid = [](const Dealing& range, int whole) {
        return range.first >= 0 && range.first + range.length <= whole &&
               std::min(range.first_block, range.block) > 0 && range.first_part >= Dealing::all_parts &&
               range.first_part < range.parts;
    };
    if (!is_valid(matrix.rows, d[2]) || !is_valid(matrix.columns, d[3])) return {};
    return matrix;
}

/// The leading dimension is the one argument that may be wrong on some processes alone. One that has no columns may
/// give any.
bool holds_its_rows(const Submatrix& matrix, const Argument& argument, const Grid& grid) {
    const bool has_columns = matrix.columns.count_before(grid.column, argument.descriptor[3]) > 0;
    return matrix.stride >=
           std::max<Index>(1, has_columns ? matrix.rows.count_before(grid.row, argument.descriptor[2]) : 0);
}

/// A call on a grid. A small one passes on without a message. On a large one the processes vote, since they may differ
/// in their GPUs, their settings and their leading dimensions.
class Ballot {
public:
    Ballot(const void* caller, int context, char type, int m, int n, int k) : caller_(caller) {
        if (std::min({m, n, k}) <= 0 || !reaches(std::min(settings().threshold, usual_threshold), type, m, n, k) ||
            Exemption::holds()) {
            return;
        }
        grid_ = grid_of(context, caller);
        large_ = reaches(settings().threshold, type, m, n, k);
    }

    /// Nothing if there is no vote.
    [[nodiscard]] const std::optional<Grid>& grid() const { return grid_; }

    /// Collective. Tells whether the engine's function of this name has done the call.
    template <class Call>
    bool take(const char* name, const Call& call, bool valid_here) {
        const Exemption exemption;
        void* function = large_ && valid_here ? engine.find(name) : nullptr;
        // The engine can only talk on the program's communicators if both have the same MPI.
        if (function != nullptr && engine.find("PMPI_Comm_rank") != any_of_mpi.find(grid_->to_communicator)) {
            engine.retire("the program has another MPI library than Krylith was built with");
            function = nullptr;
        }
        if (!all_vote_for(function != nullptr) || function == nullptr) return false;
        constexpr int handle_of_grid = 10;
        grid_property.get<void(int, int, int*)>(caller_)(grid_->context, handle_of_grid, &grid_->system_handle);
        const Outcome outcome = reinterpret_cast<Outcome (*)(const Settings&, const Grid&, const Call&)>(function)(
            settings(), *grid_, call);
        if (outcome == Outcome::no_gpu && settings().device == DeviceSetting::gpu)
            engine.retire("the grid has no GPUs to work on");
        return outcome == Outcome::done;
    }

private:
    [[nodiscard]] bool all_vote_for(bool own) const {
        constexpr int nobody_asks_where = -1;
        constexpr int to_all = -1;
        int vote = own ? 1 : 0;
        least_on_grid.get<void(int, const char*, const char*, int, int, int*, int, int*, int*, int, int, int)>(caller_)(
            grid_->context, "All", " ", 1, 1, &vote, 1, nullptr, nullptr, nobody_asks_where, to_all, to_all);
        return vote != 0;
    }

    const void* caller_;
    std::optional<Grid> grid_;
    bool large_ = false;
};

bool take_gemm(const void* caller, const GemmCall<Argument>& given) {
    Ballot ballot(caller, given.a.context(), given.type, static_cast<int>(given.m), static_cast<int>(given.n),
                  static_cast<int>(given.k));
    if (!ballot.grid() || given.op_a == '\0' || given.op_b == '\0' || is_zero(given.type, given.alpha)) return false;
    const Grid& grid = *ballot.grid();
    const auto [type, op_a, op_b, m, n, k, alpha, given_a, given_b, beta, given_c] = given;
    const auto a = op_a == 'n' ? submatrix(given_a, m, k, grid) : submatrix(given_a, k, m, grid);
    const auto b = op_b == 'n' ? submatrix(given_b, k, n, grid) : submatrix(given_b, n, k, grid);
    const auto c = submatrix(given_c, m, n, grid);
    if (!a || !b || !c) return false;
    return ballot.take(
        "krylith_distributed_gemm", GemmCall<Submatrix>{type, op_a, op_b, m, n, k, alpha, *a, *b, beta, *c},
        holds_its_rows(*a, given_a, grid) && holds_its_rows(*b, given_b, grid) && holds_its_rows(*c, given_c, grid));
}

/// What LU asks beyond PBLAS: plain descriptors, square blocks, and rows of B that lie with those of A.
std::optional<Submatrix> lu_operand(const Argument& argument, int n, int columns, const Argument& a, const Grid& grid) {
    const std::optional<Submatrix> matrix = argument.is_plain() ? submatrix(argument, n, columns, grid) : std::nullopt;
    if (!matrix || std::min(matrix->rows.first_part, matrix->columns.first_part) < 0) return {};
    const int block = a.descriptor[5];
    if (matrix->rows.block != block || matrix->rows.first % block != 0) return {};
    return matrix;
}

/// Without `given_b`, it only factors.
bool take_lu(Ballot& ballot, char type, int n, const Argument& given_a, int* pivots, int sides,
             const Argument* given_b) {
    if (!ballot.grid() || sides < 0) return false;
    const Grid& grid = *ballot.grid();
    const std::optional<Submatrix> a = lu_operand(given_a, n, n, given_a, grid);
    if (!a || a->columns.first % a->columns.block != 0) return false;
    LuCall call{given_b != nullptr ? "gesv" : "getrf", type, *a, *a, pivots};
    call.b.columns.length = 0;
    bool valid_here = holds_its_rows(*a, given_a, grid);
    if (given_b != nullptr) {
        const std::optional<Submatrix> b = lu_operand(*given_b, n, sides, given_a, grid);
        if (!b || b->rows.run_at(0).part != a->rows.run_at(0).part) return false;
        call.b = *b;
        valid_here = valid_here && holds_its_rows(*b, *given_b, grid);
    }
    return ballot.take("krylith_distributed_lu", call, valid_here);
}

using Int = const int*;

void gemm(Behind& behind, const void* caller, char type, const char* op_a, const char* op_b, Int m, Int n, Int k,
          const void* alpha, const void* a, Int ia, Int ja, Int a_descriptor, const void* b, Int ib, Int jb,
          Int b_descriptor, const void* beta, void* c, Int ic, Int jc, Int c_descriptor) {
    if (take_gemm(caller, {type,
                           op_named(*op_a),
                           op_named(*op_b),
                           *m,
                           *n,
                           *k,
                           alpha,
                           {a, *ia, *ja, a_descriptor},
                           {b, *ib, *jb, b_descriptor},
                           beta,
                           {c, *ic, *jc, c_descriptor}})) {
        return;
    }
    behind.call(caller, op_a, op_b, m, n, k, alpha, a, ia, ja, a_descriptor, b, ib, jb, b_descriptor, beta, c, ic, jc,
                c_descriptor, std::size_t{1}, std::size_t{1});
}

// A singular matrix is left to ScaLAPACK, which thus sets INFO and the factors as it always has.
void gesv(Behind& behind, const void* caller, char type, Int n, Int sides, void* a, Int ia, Int ja, Int a_descriptor,
          int* pivots, void* b, Int ib, Int jb, Int b_descriptor, int* info) {
    const Argument given_a{a, *ia, *ja, a_descriptor};
    const Argument given_b{b, *ib, *jb, b_descriptor};
    Ballot ballot(caller, given_a.context(), type, *n, *n, *n);
    *info = 0;
    if (take_lu(ballot, type, *n, given_a, pivots, *sides, &given_b)) return;
    const Exemption exemption;  // its p?getrf would only try again
    behind.call(caller, n, sides, a, ia, ja, a_descriptor, pivots, b, ib, jb, b_descriptor, info);
}

void getrf(Behind& behind, const void* caller, char type, Int m, Int n, void* a, Int ia, Int ja, Int descriptor,
           int* pivots, int* info) {
    const Argument given{a, *ia, *ja, descriptor};
    Ballot ballot(caller, given.context(), type, *m, *n, *n);
    *info = 0;
    if (*m == *n && take_lu(ballot, type, *n, given, pivots, 0, nullptr)) return;
    behind.call(caller, m, n, a, ia, ja, descriptor, pivots, info);
}

}  // namespace

#define ROUTINES(letter)                                                                                              \
    extern "C" [[gnu::visibility("default")]] void p##letter##gemm_(                                                  \
        const char* op_a, const char* op_b, Int m, Int n, Int k, const void* alpha, const void* a, Int ia, Int ja,    \
        Int a_descriptor, const void* b, Int ib, Int jb, Int b_descriptor, const void* beta, void* c, Int ic, Int jc, \
        Int c_descriptor) {                                                                                           \
        static constinit Behind behind(__func__);                                                                     \
        gemm(behind, __builtin_return_address(0), #letter[0], op_a, op_b, m, n, k, alpha, a, ia, ja, a_descriptor, b, \
             ib, jb, b_descriptor, beta, c, ic, jc, c_descriptor);                                                    \
    }                                                                                                                 \
    extern "C" [[gnu::visibility("default")]] void p##letter##gesv_(Int n, Int sides, void* a, Int ia, Int ja,        \
                                                                    Int a_descriptor, int* pivots, void* b, Int ib,   \
                                                                    Int jb, Int b_descriptor, int* info) {            \
        static constinit Behind behind(__func__);                                                                     \
        gesv(behind, __builtin_return_address(0), #letter[0], n, sides, a, ia, ja, a_descriptor, pivots, b, ib, jb,   \
             b_descriptor, info);                                                                                     \
    }                                                                                                                 \
    extern "C" [[gnu::visibility("default")]] void p##letter##getrf_(Int m, Int n, void* a, Int ia, Int ja,           \
                                                                     Int descriptor, int* pivots, int* info) {        \
        static constinit Behind behind(__func__);                                                                     \
        getrf(behind, __builtin_return_address(0), #letter[0], m, n, a, ia, ja, descriptor, pivots, info);            \
    }

ROUTINES(s)
ROUTINES(d)
ROUTINES(c)
ROUTINES(z)

}  // namespace krylith::blas
