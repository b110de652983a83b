#include "comm/matrix_transfer.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <random>

#include "comm/mpi_call.hpp"

namespace krylith {
namespace {

constexpr const char* moving_a_matrix = "moving a matrix between ranks";

/// Indices that are consecutive both in the given matrix and in a worker's window.
struct Stretch {
    Index length;
    Index in_given;
    Index in_window;
};
using Stretches = std::vector<Stretch>;

/// What this rank exchanges along one dimension, in one window, by the part of the other grid.
struct Traffic {
    std::map<int, Stretches> with_workers;  ///< of its own entries
    std::map<int, Stretches> with_givers;   ///< as a worker
};

/// This rank's row and column in a matrix's grid.
std::array<std::optional<int>, 2> place_in(const DealtMatrix& matrix, int rank) {
    const auto place = static_cast<int>(std::ranges::find(matrix.ranks, rank) - matrix.ranks.begin());
    if (place == std::ssize(matrix.ranks)) return {};
    return {place / matrix.columns.parts, place % matrix.columns.parts};
}

/// For each window. Of replicated entries, a worker reads one copy and writes all.
std::vector<Traffic> traffic_along(const Dealing& given, std::optional<int> giver, const Dealing& copy,
                                   std::optional<int> worker, Index window, bool writes_given) {
    std::vector<Traffic> all(ceil_divide(copy.count_before(0, copy.length), window));
    for (Index index = 0; index < given.length;) {
        const Dealing::Run here = given.run_at(index);
        const Dealing::Run there = copy.run_at(index);
        const Stretch stretch{std::min({here.length, there.length, window - there.local % window}), here.local,
                              there.local % window};
        const bool replicated = here.part == Dealing::all_parts;
        const int first = !replicated ? here.part : (writes_given ? 0 : there.part % given.parts);
        Traffic& traffic = all[there.local / window];
        for (int part = first; part < (replicated && writes_given ? given.parts : first + 1); ++part) {
            if (part == giver) traffic.with_workers[there.part].push_back(stretch);
            if (there.part == worker) traffic.with_givers[part].push_back(stretch);
        }
        index += stretch.length;
    }
    return all;
}

/// Holds an MPI type.
class Selection {
public:
    /// The stretches, as they lie at one `end`, in units of an `inner` type that recurs every `step` bytes.
    Selection(const Stretches& stretches, Index Stretch::*end, MPI_Datatype inner, Index step) {
        std::vector<int> lengths;
        std::vector<MPI_Aint> starts;
        for (const Stretch& stretch : stretches) {
            lengths.push_back(static_cast<int>(stretch.length));
            starts.push_back(stretch.*end * step);
        }
        MPI_Datatype unit = MPI_DATATYPE_NULL;
        check_mpi(MPI_Type_create_resized(inner, 0, step, &unit), moving_a_matrix);
        check_mpi(
            MPI_Type_create_hindexed(static_cast<int>(lengths.size()), lengths.data(), starts.data(), unit, &type_),
            moving_a_matrix);
        MPI_Type_free(&unit);
        check_mpi(MPI_Type_commit(&type_), moving_a_matrix);
    }
    Selection(const Selection&) = delete;
    Selection& operator=(const Selection&) = delete;
    ~Selection() { MPI_Type_free(&type_); }

    [[nodiscard]] MPI_Datatype type() const { return type_; }

private:
    MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

}  // namespace

class MatrixTransfer::Movement {
public:
    Movement(MatrixTransfer& owner, Direction direction, const DealtMatrix& given, const DealtMatrix& copy,
             Stream* stream, AnyMatrix kind)
        : owner_(owner),
          rank_(owner.ranks_.rank()),
          outward_(direction == Direction::from_workers),
          given_(given),
          copy_(copy),
          stream_(stream),
          kind_(kind),
          worker_(place_in(copy, rank_)) {
        // A window that is nearly square has entries from the most ranks.
        const Index entries = owner.window_bytes_ / kind.entry_bytes();
        const Index tallest = std::max(static_cast<Index>(std::sqrt(2 * entries)),
                                       entries / copy.columns.count_before(0, copy.columns.length));
        height_ = std::min({copy.rows.count_before(0, copy.rows.length), tallest, entries});
        width_ = entries / height_;
        const auto giver = place_in(given, rank_);
        rows_ = traffic_along(given.rows, giver[0], copy.rows, worker_[0], height_, outward_);
        columns_ = traffic_along(given.columns, giver[1], copy.columns, worker_[1], width_, outward_);
    }

    // Past a meeting, the ranks and the device have both finished with their buffer, and take the other.
    void run() {
        const Index windows = std::ssize(rows_) * std::ssize(columns_);
        for (Index turn = 0; turn <= windows; ++turn) {
            const Index on_device = outward_ ? turn : turn - 1;
            const Index on_hosts = outward_ ? turn - 1 : turn;
            if (worker_[0] && on_device >= 0 && on_device < windows) copy_on_device(on_device);
            if (on_hosts >= 0 && on_hosts < windows) copy_on_hosts(on_hosts);
            if (worker_[0]) stream_->device().wait();
            owner_.node_.barrier();
        }
    }

private:
    [[nodiscard]] char* buffer_of(int worker, Index window) const {
        return owner_.buffers_.at(worker) + window % 2 * owner_.window_bytes_;
    }
    [[nodiscard]] bool reaches(int rank) const { return owner_.circles_[rank] == owner_.circles_[rank_]; }

    void copy_on_device(Index window) const {
        const Index top = window % std::ssize(rows_) * height_;
        const Index left = window / std::ssize(rows_) * width_;
        AnyMatrix buffer = kind_;
        buffer.rows = std::min(height_, copy_.rows.count_before(*worker_[0], copy_.rows.length) - top);
        buffer.columns = std::min(width_, copy_.columns.count_before(*worker_[1], copy_.columns.length) - left);
        if (std::min(buffer.rows, buffer.columns) <= 0) return;
        buffer.data = buffer_of(rank_, window);
        buffer.stride = height_;
        AnyMatrix part = buffer;
        part.data = static_cast<char*>(copy_.values) + (top + left * copy_.stride) * kind_.entry_bytes();
        part.stride = copy_.stride;
        outward_ ? stream_->download(buffer, part) : stream_->upload(part, buffer);
    }

    void copy_on_hosts(Index window) {
        const Traffic& rows = rows_[window % std::ssize(rows_)];
        const Traffic& columns = columns_[window / std::ssize(rows_)];
        const auto for_each_peer = [&](auto Traffic::*peers, const DealtMatrix& other, const auto& exchange) {
            for (const auto& [row, down] : rows.*peers) {
                for (const auto& [column, across] : columns.*peers)
                    exchange(other.ranks[row * other.columns.parts + column], down, across);
            }
        };
        for_each_peer(&Traffic::with_givers, given_, [&](int peer, const Stretches& down, const Stretches& across) {
            if (!reaches(peer))
                post(outward_, peer, buffer_of(rank_, window), height_, &Stretch::in_window, down, across);
        });
        for_each_peer(&Traffic::with_workers, copy_, [&](int peer, const Stretches& down, const Stretches& across) {
            if (!reaches(peer))
                return post(!outward_, peer, given_.values, given_.stride, &Stretch::in_given, down, across);
            copy_directly(buffer_of(peer, window), down, across);
        });
        wait_in(moving_a_matrix, MPI_Waitall, static_cast<int>(open_.size()), open_.data(), MPI_STATUSES_IGNORE);
        open_.clear();
    }

    void copy_directly(char* buffer, const Stretches& down, const Stretches& across) const {
        const Index bytes = kind_.entry_bytes();
        for (const Stretch& columns : across) {
            for (Index j = 0; j < columns.length; ++j) {
                char* own_column = static_cast<char*>(given_.values) + (columns.in_given + j) * given_.stride * bytes;
                char* column = buffer + (columns.in_window + j) * height_ * bytes;
                for (const Stretch& rows : down) {
                    char* own = own_column + rows.in_given * bytes;
                    char* theirs = column + rows.in_window * bytes;
                    std::memcpy(outward_ ? own : theirs, outward_ ? theirs : own, rows.length * bytes);
                }
            }
        }
    }

    void post(bool sends, int peer, void* values, Index stride, Index Stretch::*end, const Stretches& down,
              const Stretches& across) {
        const Index bytes = kind_.entry_bytes();
        const Selection entry({{bytes, 0, 0}}, end, MPI_BYTE, 1);
        const Selection column(down, end, entry.type(), bytes);
        const Selection all(across, end, column.type(), stride * bytes);
        MPI_Comm ranks = owner_.ranks_.handle();
        check_mpi(sends ? MPI_Isend(values, 1, all.type(), peer, 0, ranks, &open_.emplace_back())
                        : MPI_Irecv(values, 1, all.type(), peer, 0, ranks, &open_.emplace_back()),
                  moving_a_matrix);
    }

    MatrixTransfer& owner_;
    int rank_;
    bool outward_;
    const DealtMatrix& given_;
    const DealtMatrix& copy_;
    Stream* stream_;
    AnyMatrix kind_;
    std::array<std::optional<int>, 2> worker_;
    Index height_;  ///< of a window
    Index width_;
    std::vector<Traffic> rows_;
    std::vector<Traffic> columns_;
    std::vector<MPI_Request> open_;
};

MatrixTransfer::MatrixTransfer(const Communicator& ranks, const Device* device, Settings settings)
    : ranks_(ranks), node_(ranks.node()), window_bytes_(settings.window_bytes) {
    struct Offer {
        int rank;
        bool works;
        std::uint64_t key;
    };
    const std::size_t bytes = 2 * window_bytes_;
    std::random_device source;
    const Offer own{ranks.rank(), device != nullptr, std::uniform_int_distribution<std::uint64_t>()(source)};
    const auto keep = [&](int worker, SharedMemory memory) {
        buffers_[worker] = mappings_.emplace_back(std::move(memory)).data();
    };
    const auto all_mapped = [&] {
        return node_.all(std::ranges::all_of(mappings_, [](const SharedMemory& memory) { return memory.data(); }));
    };
    bool shared = settings.shares_memory && node_.size() > 1;
    if (shared) {
        if (own.works) keep(own.rank, SharedMemory::create(own.key, bytes));
        if (all_mapped()) {
            for (const Offer& offer : node_.gather_all(own)) {
                if (offer.works && offer.rank != own.rank) keep(offer.rank, SharedMemory::open(offer.key, bytes));
            }
        }
        shared = all_mapped();
        if (own.works) SharedMemory::forget(own.key);
    }
    ranks.agree([&] {
        if (shared) return;
        mappings_.clear();
        unshared_.resize(own.works ? bytes : 0);
        buffers_ = {{own.rank, unshared_.data()}};
    });
    const int first_on_node = node_.min(own.rank);
    circles_ = ranks.gather_all(shared ? first_on_node : own.rank);
    if (own.works) pinning_ = pin(*device, buffers_[own.rank], bytes);
}

void MatrixTransfer::move_entries(Direction direction, const DealtMatrix& given, const DealtMatrix& copy,
                                  Stream* stream, AnyMatrix kind) {
    if (given.rows.length > 0 && given.columns.length > 0) Movement(*this, direction, given, copy, stream, kind).run();
}

}  // namespace krylith
