// p?gemm, p?gesv and p?getrf.

#include <algorithm>
#include <array>
#include <climits>
#include <cstddef>
#include <optional>

#include "bindings/blas/dispatch.hpp"
#include "bindings/blas/library_behind.hpp"

namespace krylith::blas {
namespace {

constinit Engine engine("libkrylith_blas_distributed.so");
constexpr const char* engine_lu = "krylith_distributed_lu";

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
    /// With 64-bit integers, the place of the count of columns holds the upper half of the context.
    [[nodiscard]] bool has_short_integers() const { return descriptor[3] > 0; }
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

/// Nothing if PBLAS would refuse it on this process.
std::optional<Submatrix> submatrix(const Argument& argument, Index rows, Index columns, const Grid& grid) {
    const int* d = argument.descriptor;
    if ((!argument.is_plain() && d[0] != 2) || argument.context() != grid.context) return {};
    const int* blocks = argument.is_plain() ? d + 4 : d + 6;
    const Submatrix matrix{argument.values,
                           {Index{argument.row} - 1, rows, d[4], blocks[0], blocks[2], grid.rows},
                           {Index{argument.column} - 1, columns, d[5], blocks[1], blocks[3], grid.columns},
                           blocks[4]};
    const auto is_valid = [](const Dealing& range, int whole) {
        return std::min(range.first, range.length) >= 0 && range.first + range.length <= whole &&
               std::min(range.first_block, range.block) > 0 && range.first_part >= Dealing::all_parts &&
               range.first_part < range.parts;
    };
    if (!is_valid(matrix.rows, d[2]) || !is_valid(matrix.columns, d[3])) return {};
    const bool has_columns = matrix.columns.count_before(grid.column, d[3]) > 0;
    if (matrix.stride < 1 || (has_columns && matrix.stride < matrix.rows.count_before(grid.row, d[2]))) return {};
    return matrix;
}

/// Of the arguments that should be the same on all processes.
class Checksum {
public:
    explicit Checksum(const GemmCall<Submatrix>& call) {
        add({call.type, call.op_a, call.op_b});
        for (const Submatrix& matrix : {call.a, call.b, call.c}) add(matrix);
        const int bytes = call.type == 's' ? 4 : (call.type == 'z' ? 16 : 8);
        for (int i = 0; i < bytes; ++i)
            add({static_cast<const char*>(call.alpha)[i], static_cast<const char*>(call.beta)[i]});
    }
    explicit Checksum(const LuCall& call) {
        add({call.type});
        add(call.a);
        add(call.b);
    }

    /// Not negative.
    [[nodiscard]] int value() const { return static_cast<int>(state_ >> 33U); }

private:
    void add(std::initializer_list<Index> values) {
        for (const Index next : values) state_ = scramble(state_ + static_cast<std::uint64_t>(next));
    }
    void add(const Submatrix& matrix) {
        for (const Dealing& range : {matrix.rows, matrix.columns})
            add({range.first, range.length, range.first_block, range.block, range.first_part});
    }

    std::uint64_t state_ = 0;
};

/// A call on a grid. A small one passes on without a message. On a large one the processes vote, since they may differ
/// in their GPUs, their settings and their arguments.
class Ballot {
public:
    Ballot(const void* caller, const Argument& first, char type, Index m, Index n, Index k) : caller_(caller) {
        if (std::min({m, n, k}) <= 0 || !reaches(std::min(settings().threshold, usual_threshold), type, m, n, k) ||
            Exemption::holds() || !first.has_short_integers()) {
            return;
        }
        grid_ = grid_of(first.context(), caller);
        large_ = reaches(settings().threshold, type, m, n, k);
    }

    /// Nothing if there is no vote.
    [[nodiscard]] const std::optional<Grid>& grid() const { return grid_; }

    /// Collective. Tells whether the engine's function of this name has done the call. A process that has found fault
    /// with its arguments has none.
    template <class Call>
    bool take(const char* name, const std::optional<Call>& call) {
        using Function = Outcome(const Settings&, const Grid&, const Call&);
        const Exemption exemption;
        auto* function = reinterpret_cast<Function*>(large_ && call ? find_in_engine(name) : nullptr);
        if (!unanimous(function != nullptr, call ? Checksum(*call).value() : 0) || function == nullptr) return false;
        constexpr int handle_of_grid = 10;
        grid_property.call(caller_, grid_->context, handle_of_grid, &grid_->system_handle);
        const Outcome outcome = function(settings(), *grid_, *call);
        if (outcome == Outcome::no_gpu && settings().device == DeviceSetting::gpu)
            engine.retire("the grid has no GPUs to work on");
        return outcome == Outcome::done;
    }

private:
    /// The engine can only talk on the program's communicators if both have the same MPI.
    [[nodiscard]] void* find_in_engine(const char* name) const {
        const void* our_mpi = engine.find("PMPI_Comm_rank");
        if (our_mpi != nullptr && our_mpi != any_of_mpi.find(grid_->to_communicator))
            engine.retire("the program has another MPI than Krylith was built with", grid_->row + grid_->column == 0);
        return engine.find(name);
    }

    [[nodiscard]] bool unanimous(bool willing, int checksum) const {
        constexpr int nobody_asks_where = -1;
        constexpr int to_all = -1;
        int* const nowhere = nullptr;
        std::array least{willing ? 1 : 0, checksum, INT_MAX - checksum};
        least_on_grid.call(caller_, grid_->context, "All", " ", 3, 1, least.data(), 3, nowhere, nowhere,
                           nobody_asks_where, to_all, to_all);
        return least[0] != 0 && least[1] == INT_MAX - least[2];
    }

    const void* caller_;
    std::optional<Grid> grid_;
    bool large_ = false;
};

std::optional<GemmCall<Submatrix>> checked_gemm(const GemmCall<Argument>& given, const Grid& grid) {
    const auto [type, op_a, op_b, m, n, k, alpha, given_a, given_b, beta, given_c] = given;
    const auto a = op_a == 'n' ? submatrix(given_a, m, k, grid) : submatrix(given_a, k, m, grid);
    const auto b = op_b == 'n' ? submatrix(given_b, k, n, grid) : submatrix(given_b, n, k, grid);
    const auto c = submatrix(given_c, m, n, grid);
    if (op_a == '\0' || op_b == '\0' || is_zero(type, alpha) || !a || !b || !c) return {};
    return {{type, op_a, op_b, m, n, k, alpha, *a, *b, beta, *c}};
}

/// LU asks more than PBLAS: plain descriptors, square blocks, and rows of B that lie with those of A. Without
/// `given_b`, the call only factors.
std::optional<LuCall> checked_lu(char type, int n, const Argument& given_a, int* pivots, int sides,
                                 const Argument* given_b, const Grid& grid) {
    const int block = given_a.descriptor[5];
    const auto aligned = [&](const Argument& argument, int columns) -> std::optional<Submatrix> {
        const std::optional<Submatrix> matrix = submatrix(argument, n, columns, grid);
        if (!matrix || !argument.is_plain() || std::min(matrix->rows.first_part, matrix->columns.first_part) < 0 ||
            matrix->rows.block != block || matrix->rows.first % block != 0) {
            return {};
        }
        return matrix;
    };
    const std::optional<Submatrix> a = aligned(given_a, n);
    const std::optional<Submatrix> b = aligned(given_b != nullptr ? *given_b : given_a, sides);
    if (!a || !b || a->columns.first % block != 0 || b->rows.run_at(0).part != a->rows.run_at(0).part) return {};
    return {{given_b != nullptr ? "gesv" : "getrf", type, *a, *b, pivots}};
}

using Int = const int*;

void gemm(Behind& behind, const void* caller, char type, const char* op_a, const char* op_b, Int m, Int n, Int k,
          const void* alpha, const void* a, Int ia, Int ja, Int a_descriptor, const void* b, Int ib, Int jb,
          Int b_descriptor, const void* beta, void* c, Int ic, Int jc, Int c_descriptor) {
    const GemmCall<Argument> given{type,
                                   op_named(*op_a),
                                   op_named(*op_b),
                                   *m,
                                   *n,
                                   *k,
                                   alpha,
                                   {a, *ia, *ja, a_descriptor},
                                   {b, *ib, *jb, b_descriptor},
                                   beta,
                                   {c, *ic, *jc, c_descriptor}};
    Ballot ballot(caller, given.a, type, *m, *n, *k);
    if (ballot.grid() && ballot.take("krylith_distributed_gemm", checked_gemm(given, *ballot.grid()))) return;
    behind.call(caller, op_a, op_b, m, n, k, alpha, a, ia, ja, a_descriptor, b, ib, jb, b_descriptor, beta, c, ic, jc,
                c_descriptor, std::size_t{1}, std::size_t{1});
}

// A singular matrix is left to ScaLAPACK, which thus sets INFO and the factors as it always has.
void gesv(Behind& behind, const void* caller, char type, Int n, Int sides, void* a, Int ia, Int ja, Int a_descriptor,
          int* pivots, void* b, Int ib, Int jb, Int b_descriptor, int* info) {
    const Argument given_a{a, *ia, *ja, a_descriptor};
    const Argument given_b{b, *ib, *jb, b_descriptor};
    Ballot ballot(caller, given_a, type, *n, *n, *n);
    *info = 0;
    if (ballot.grid() &&
        ballot.take(engine_lu, checked_lu(type, *n, given_a, pivots, *sides, &given_b, *ballot.grid())))
        return;
    const Exemption exemption;  // its p?getrf would only try again
    behind.call(caller, n, sides, a, ia, ja, a_descriptor, pivots, b, ib, jb, b_descriptor, info);
}

void getrf(Behind& behind, const void* caller, char type, Int m, Int n, void* a, Int ia, Int ja, Int descriptor,
           int* pivots, int* info) {
    const Argument given{a, *ia, *ja, descriptor};
    Ballot ballot(caller, given, type, *m, *n, *n);
    *info = 0;
    if (*m == *n && ballot.grid() &&
        ballot.take(engine_lu, checked_lu(type, *n, given, pivots, 0, nullptr, *ballot.grid())))
        return;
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
