#include <cfloat>

#include "device/cuda/lanes.cuh"
#include "device/cuda/queue.hpp"
#include "device/cuda/strip_lu.hpp"

namespace krylith::cuda {
namespace {

constexpr int strip = 32;  // as many columns as a warp has lanes
constexpr unsigned all_lanes = ~0U;
constexpr int match_threads = 256;
constexpr int match_warps = match_threads / 32;
constexpr int swap_warps = 4;
constexpr int eliminate_threads = 128;

/// The rows of a strip that a thread keeps in 128 registers, and that one block so compares.
template <class T>
constexpr int held_rows = is_complex<T> ? 2 : 4;
template <class T>
constexpr int match_rows = held_rows<T>* match_threads;

/// Rows that may yet become pivots, as they stand in the strip.
template <class T>
struct Candidates {
    MatrixView<T> entries;
    int* rows;  ///< where each is in the strip; null for the strip itself

    [[nodiscard]] __device__ int row(Index i) const { return rows != nullptr ? rows[i] : static_cast<int>(i); }
};

/// What a tournament decides.
template <class T>
struct Verdict {
    T factors[strip][strip];  ///< L and U of the winners, row by row
    int sources[strip];       ///< of the winners
    int destinations[strip];  ///< of the rows whose places they take
};

/// Aligned, so that shared memory gives four words at once.
template <class T>
struct alignas(16) Row {
    T at[strip];
};

__device__ unsigned warp_max(unsigned key) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(all_lanes, key);
#else
    for (int lanes = 16; lanes > 0; lanes /= 2) key = max(key, __shfl_xor_sync(all_lanes, key, lanes));
    return key;
#endif
}

template <class T>
__device__ float size_of(T x) {
    if constexpr (is_complex<T>) {
        return fabsf(x.re) + fabsf(x.im);
    } else {
        return fabsf(x);
    }
}

/// A pivot without a reciprocal eliminates nothing.
template <class T>
__device__ T reciprocal(T pivot) {
    return size_of(pivot) < FLT_MIN ? T(0) : T(1) / pivot;
}

/// row = row U⁻¹, where U has reciprocals on its diagonal.
template <class T>
__device__ void solve_behind(Row<T>& row, const Row<T>* u) {
#pragma unroll
    for (int k = 0; k < strip; ++k) {
        row.at[k] = row.at[k] * u[k].at[k];
#pragma unroll
        for (int j = k + 1; j < strip; ++j) row.at[j] -= row.at[k] * u[k].at[j];
    }
}

/// Partial pivoting among the rows in a block's registers. Each step moves them one column to the left, so that all
/// steps share their code.
template <class T>
struct Match {
    struct Shared {
        Row<T> offers[2][match_warps];  ///< each warp's best row; steps take turns, and so need one barrier each
        alignas(16) unsigned keys[2][match_warps];
        Row<T> u[strip];
        int winners[strip];
    };
    static constexpr unsigned place_bits = 1023;

    Shared& shared;
    Row<T> rows[held_rows<T>];
    unsigned playing[held_rows<T>];  ///< all ones, or zero

    static __device__ int place(int r) { return r * match_threads + static_cast<int>(threadIdx.x); }

    /// Orders rows by the leading bits of their size, and then by their place. Zero for a row that is out.
    [[nodiscard]] __device__ unsigned key(int r) const {
        const unsigned size = __float_as_uint(size_of(rows[r].at[0])) | 0x80000000U;
        return ((size | place_bits) - place(r)) & playing[r];
    }

    /// The steps from `strip - Width` up to `end`.
    template <int Width>
    __device__ void play(int end) {
#pragma unroll 1
        for (int step = strip - Width; step < min(end, strip - Width + 8); ++step) {
            const unsigned best = offer<Width>(step % 2);
            const int winner = static_cast<int>(place_bits - (best & place_bits));
            const Row<T>& pivot_row = shared.offers[step % 2][winner % match_threads / 32];
            if (threadIdx.x < strip - step) shared.u[step].at[step + threadIdx.x] = pivot_row.at[threadIdx.x];
            if (threadIdx.x == 0) shared.winners[step] = winner;
            const T inverse = reciprocal(pivot_row.at[0]);
#pragma unroll
            for (int r = 0; r < held_rows<T>; ++r) {
                if (place(r) == winner) playing[r] = 0;
                const T multiplier = rows[r].at[0] * inverse;
#pragma unroll
                for (int j = 1; j < Width; ++j) rows[r].at[j - 1] = rows[r].at[j] - multiplier * pivot_row.at[j];
            }
        }
        if constexpr (Width > 8) play<Width - 8>(end);
    }

    /// Publishes each warp's best row, and returns the best key of all.
    template <int Width>
    __device__ unsigned offer(int turn) {
        const unsigned warp = threadIdx.x / 32;
        unsigned best = 0;
#pragma unroll
        for (int r = 0; r < held_rows<T>; ++r) best = max(best, key(r));
        best = warp_max(best);
        if (threadIdx.x % 32 == 0) shared.keys[turn][warp] = best;
#pragma unroll
        for (int r = 0; r < held_rows<T>; ++r) {
            if (best == 0 || key(r) != best) continue;
#pragma unroll
            for (int j = 0; j < Width; ++j) shared.offers[turn][warp].at[j] = rows[r].at[j];
        }
        __syncthreads();
#pragma unroll
        for (int other = 0; other < match_warps; ++other) best = max(best, shared.keys[turn][other]);
        return best;
    }
};

/// The first warp turns the final's winners into swaps and factors. `u` is zero beyond the strip's width.
template <class T>
__device__ void announce(const Candidates<T>& in, typename Match<T>::Shared& shared, Verdict<T>& verdict, Index* pivots,
                         Index top) {
    const int lane = static_cast<int>(threadIdx.x);
    const int width = static_cast<int>(in.entries.columns);
    const int winner = shared.winners[min(lane, width - 1)];
    Row<T> row;
#pragma unroll
    for (int j = 0; j < strip; ++j) row.at[j] = j < width ? in.entries(winner, j) : T(0);

    int now_at = verdict.sources[lane] = in.row(winner);
    int destination = lane;
    for (int step = 0; step < width; ++step) {
        const int other = from_lane(now_at, step);
        if (lane == step) pivots[step] = top + other + 1;
        if (now_at == step) now_at = other;
        destination = destination == step ? other : (destination == other ? step : destination);
    }
    verdict.destinations[lane] = destination;

    const T pivot = shared.u[lane].at[lane];
    shared.u[lane].at[lane] = reciprocal(pivot);
    __syncwarp();
    solve_behind(row, shared.u);
#pragma unroll
    for (int j = 0; j < strip; ++j) {
        verdict.factors[lane][j] = j < lane ? row.at[j] : (j == lane ? pivot : shared.u[lane].at[j]);
    }
}

/// One round of a tournament: each block passes on the rows that partial pivoting picks among its own. A single block
/// is the final.
template <class T>
__global__ void __launch_bounds__(match_threads)
    play_round(Candidates<T> in, Candidates<T> out, Verdict<T>* verdict, Index* pivots, Index top) {
    __shared__ typename Match<T>::Shared shared;
    const Index first = Index{blockIdx.x} * match_rows<T>;
    const int count = static_cast<int>(min(Index{match_rows<T>}, in.entries.rows - first));
    const int width = static_cast<int>(in.entries.columns);
    Match<T> match{shared};
#pragma unroll
    for (int r = 0; r < held_rows<T>; ++r) {
        const bool exists = match.place(r) < count;
        match.playing[r] = exists ? ~0U : 0;
#pragma unroll
        for (int j = 0; j < strip; ++j) {
            match.rows[r].at[j] = exists && j < width ? in.entries(first + match.place(r), j) : T(0);
        }
    }
    for (unsigned i = threadIdx.x; i < strip * strip; i += match_threads) shared.u[i / strip].at[i % strip] = 0;
    const int steps = min(count, width);
    match.template play<strip>(steps);
    __syncthreads();

    if (gridDim.x == 1) {
        if (threadIdx.x < 32) announce(in, shared, *verdict, pivots, top);
        return;
    }
    const int lane = static_cast<int>(threadIdx.x % 32);
    if (lane >= steps) return;
    const Index from = first + shared.winners[lane];
    const Index to = Index{blockIdx.x} * width + lane;
    if (threadIdx.x < 32) out.rows[to] = in.row(from);
    T entries[strip / match_warps];
#pragma unroll
    for (int turn = 0; turn < strip / match_warps; ++turn) {
        entries[turn] = in.entries(from, min(static_cast<int>(turn * match_warps + threadIdx.x / 32), width - 1));
    }
#pragma unroll
    for (int turn = 0; turn < strip / match_warps; ++turn) {
        out.entries(to, turn * match_warps + threadIdx.x / 32) = entries[turn];
    }
}

/// A warp brings the winners to the top of one column. From the strip up to column `end`, they become factors.
template <class T>
__global__ void __launch_bounds__(swap_warps * 32)
    swap_rows(MatrixView<T> rows, const Verdict<T>* verdict, Index left, int width, Index end) {
    __shared__ T factors[strip][strip + 1];
    const Index j = Index{blockIdx.x} * swap_warps + threadIdx.x / 32;
    const int lane = static_cast<int>(threadIdx.x % 32);
    const bool active = lane < width && j < rows.columns;
    const int source = verdict->sources[lane];
    const int destination = verdict->destinations[lane];
    const T displaced = active ? rows(lane, j) : T(0);
    T winner = active ? rows(source, j) : T(0);
#pragma unroll
    for (int turn = 0; turn < strip / swap_warps; ++turn) {
        const unsigned i = turn * swap_warps + threadIdx.x / 32;
        factors[i][lane] = verdict->factors[i][lane];
    }
    __syncthreads();
    if (j >= left && j < left + width) {
        winner = factors[lane][j - left];
    } else if (j >= left && j < end) {
#pragma unroll
        for (int k = 0; k < strip; ++k) {
            const T solved = from_lane(winner, k);
            if (lane > k) winner -= factors[lane][k] * solved;
        }
    }
    if (!active) return;
    rows(lane, j) = winner;
    if (destination >= width) rows(destination, j) = displaced;
}

/// Makes the rows below the winners into L, and subtracts L U from the columns after the strip.
template <class T>
__global__ void __launch_bounds__(eliminate_threads) eliminate(MatrixView<T> a, const Verdict<T>* verdict, int width) {
    constexpr int own_rows = held_rows<T> / 2;
    constexpr int batch = 8;
    __shared__ Row<T> u[strip];
    __shared__ Row<T> u_columns[strips_width - strip];
    const int later = static_cast<int>(a.columns) - width;
    const int lane = static_cast<int>(threadIdx.x % 32);
    const auto row_of = [&](int r) {
        return width + (Index{blockIdx.x} * own_rows + r) * eliminate_threads + threadIdx.x;
    };
    const auto load = [&](int r, int j) { return row_of(r) < a.rows && j < a.columns ? a(row_of(r), j) : T(0); };
    const auto store = [&](int r, int j, T value) {
        if (row_of(r) < a.rows && j < a.columns) a(row_of(r), j) = value;
    };

    Row<T> l[own_rows];
    T next[own_rows][batch];
#pragma unroll
    for (int r = 0; r < own_rows; ++r) {
#pragma unroll
        for (int j = 0; j < strip; ++j) l[r].at[j] = load(r, j);
#pragma unroll
        for (int j = 0; j < batch; ++j) next[r][j] = load(r, strip + j);
    }
    constexpr int warps = eliminate_threads / 32;
#pragma unroll
    for (int turn = 0; turn < strip / warps; ++turn) {
        const int k = turn * warps + static_cast<int>(threadIdx.x / 32);
        u[k].at[lane] = verdict->factors[k][lane];
    }
#pragma unroll
    for (int turn = 0; turn < (strips_width - strip) / warps; ++turn) {
        const int j = turn * warps + static_cast<int>(threadIdx.x / 32);
        u_columns[j].at[lane] = j < later ? a(lane, strip + j) : T(0);
    }
    __syncthreads();
    if (threadIdx.x < strip) u[lane].at[lane] = reciprocal(u[lane].at[lane]);
    __syncthreads();

#pragma unroll
    for (int r = 0; r < own_rows; ++r) {
        solve_behind(l[r], u);
#pragma unroll
        for (int j = 0; j < strip; ++j) store(r, j, l[r].at[j]);
    }
#pragma unroll 1
    for (int first = 0; first < later; first += batch) {
        T now[own_rows][batch];
#pragma unroll
        for (int i = 0; i < own_rows * batch; ++i) {
            now[i / batch][i % batch] = next[i / batch][i % batch];
            next[i / batch][i % batch] = load(i / batch, strip + first + batch + i % batch);
        }
#pragma unroll
        for (int j = 0; j < batch; ++j) {
#pragma unroll
            for (int r = 0; r < own_rows; ++r) {
                T sum = 0;
#pragma unroll
                for (int k = 0; k < strip; ++k) sum += l[r].at[k] * u_columns[first + j].at[k];
                store(r, strip + first + j, now[r][j] - sum);
            }
        }
    }
}

/// The most that a round passes on.
Index most_candidates(Index rows) { return ceil_divide<Index>(rows, match_rows<ComplexFloat>) * strip; }

template <class T>
void factor_strips(cudaStream_t stream, MatrixView<T> panel, Index first, Index end, Index* pivots, char* workspace) {
    auto* verdict = reinterpret_cast<Verdict<T>*>(workspace);
    const Index room = most_candidates(panel.rows);
    T* entries = reinterpret_cast<T*>(verdict + 1);
    int* rows = reinterpret_cast<int*>(entries + 2 * room * strip);
    const auto blocks = [](Index count, Index each) { return static_cast<unsigned>(ceil_divide(count, each)); };

    for (Index top = first; top < end; top += strip) {
        const int width = static_cast<int>(std::min<Index>(strip, end - top));
        const MatrixView<T> rest = panel.part(top, top, panel.rows - top, end - top);
        Candidates<T> in{rest.column_range(0, width), nullptr};
        for (Index turn = 0, matches = 0; matches != 1; turn = 1 - turn) {
            matches = blocks(in.entries.rows, match_rows<T>);
            const Index in_last = in.entries.rows - (matches - 1) * match_rows<T>;
            const Index passed = (matches - 1) * width + std::min<Index>(in_last, width);
            const Candidates<T> out{{entries + turn * room * strip, passed, width, room}, rows + turn * room};
            play_round<<<static_cast<unsigned>(matches), match_threads, 0, stream>>>(in, out, verdict, pivots + top,
                                                                                     top);
            in = out;
        }
        swap_rows<<<blocks(panel.columns, swap_warps), swap_warps * 32, 0, stream>>>(panel.row_range(top, panel.rows),
                                                                                     verdict, top, width, end);
        if (rest.rows == width) break;
        eliminate<<<blocks(rest.rows - width, eliminate_threads * held_rows<T> / 2), eliminate_threads, 0, stream>>>(
            rest, verdict, width);
    }
    check(cudaGetLastError(), "launching a kernel");
}

}  // namespace

std::size_t strips_bytes(const AnyMatrix& panel) {
    return sizeof(Verdict<ComplexFloat>) + 2 * most_candidates(panel.rows) * (sizeof(Row<ComplexFloat>) + sizeof(int));
}

void factor_strips(cudaStream_t stream, AnyMatrix panel, Index first, Index end, Index* pivots, char* workspace) {
    if (panel.complex) return factor_strips(stream, panel.as<ComplexFloat>(), first, end, pivots, workspace);
    factor_strips(stream, panel.as<float>(), first, end, pivots, workspace);
}

}  // namespace krylith::cuda
