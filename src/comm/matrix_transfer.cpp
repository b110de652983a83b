#include "comm/matrix_transfer.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "comm/mpi_call.hpp"

namespace krylith {
namespace {

constexpr const char* operation = "moving a matrix between ranks";

/// Indices that one part sends to one other.
struct Passage {
    Index length;
    int from_part;
    int to_part;
    Index from_local;
    Index to_local;
};

/// Calls `visit` with those of at most `longest` indices, in rising order.
template <class Visit>
void for_each_passage(const Dealing& from, const Dealing& to, Index longest, const Visit& visit) {
    for (Index index = 0; index < from.length;) {
        const Dealing::Run source = from.run_at(index);
        const Dealing::Run target = to.run_at(index);
        const Index length = std::min({source.length, target.length, longest});
        const bool to_all = target.part == Dealing::all_parts;
        for (int part = to_all ? 0 : target.part; part < (to_all ? to.parts : target.part + 1); ++part) {
            const int sender = source.part == Dealing::all_parts ? part % from.parts : source.part;
            visit(Passage{length, sender, part, source.local, target.local});
        }
        index += length;
    }
}

/// The rows that travel between this rank and one row of another grid, as an MPI type that spans a column.
class RowSelection {
public:
    RowSelection() = default;
    RowSelection(const RowSelection&) = delete;
    RowSelection& operator=(const RowSelection&) = delete;
    ~RowSelection() {
        if (type_ != MPI_DATATYPE_NULL) MPI_Type_free(&type_);
    }

    void add(Index first, Index count) {
        if (!starts_.empty() && starts_.back() + lengths_.back() == first) {
            lengths_.back() += static_cast<int>(count);
        } else {
            starts_.push_back(static_cast<int>(first));
            lengths_.push_back(static_cast<int>(count));
        }
    }

    MPI_Datatype type(int entry_bytes, Index stride) {
        if (type_ != MPI_DATATYPE_NULL) return type_;
        MPI_Datatype entry = MPI_DATATYPE_NULL;
        MPI_Datatype rows = MPI_DATATYPE_NULL;
        check_mpi(MPI_Type_contiguous(entry_bytes, MPI_BYTE, &entry), operation);
        check_mpi(MPI_Type_indexed(static_cast<int>(starts_.size()), lengths_.data(), starts_.data(), entry, &rows),
                  operation);
        check_mpi(MPI_Type_create_resized(rows, 0, stride * entry_bytes, &type_), operation);
        MPI_Type_free(&rows);
        MPI_Type_free(&entry);
        check_mpi(MPI_Type_commit(&type_), operation);
        return type_;
    }

private:
    std::vector<int> starts_;
    std::vector<int> lengths_;
    MPI_Datatype type_ = MPI_DATATYPE_NULL;
};

/// This rank's end of the messages, in one of the two matrices.
struct End {
    End(const DealtMatrix& its_matrix, int rank) : matrix(its_matrix) {
        const auto place = static_cast<int>(std::ranges::find(matrix.ranks, rank) - matrix.ranks.begin());
        if (place == std::ssize(matrix.ranks)) return;
        row = place / matrix.columns.parts;
        column = place % matrix.columns.parts;
    }

    const DealtMatrix& matrix;
    std::optional<int> row;
    std::optional<int> column;
    std::map<int, RowSelection> selections;  ///< by the row of the other grid
};

}  // namespace

// A message holds consecutive columns. All ranks post theirs in the order of the columns, so that any may wait at any
// point: the peers of the earliest open message have nothing before it to wait for.
void transfer(const Communicator& ranks, const DealtMatrix& from, const DealtMatrix& to, int entry_bytes) {
    constexpr Index message_bytes = Index{1} << 26;
    constexpr std::size_t most_open = 64;
    if (from.rows.length == 0) return;
    End sending(from, ranks.rank());
    End receiving(to, ranks.rank());
    for_each_passage(from.rows, to.rows, from.rows.length, [&](const Passage& rows) {
        if (rows.from_part == sending.row) sending.selections[rows.to_part].add(rows.from_local, rows.length);
        if (rows.to_part == receiving.row) receiving.selections[rows.from_part].add(rows.to_local, rows.length);
    });

    std::vector<MPI_Request> open;
    const auto wait = [&] {
        wait_in(operation, MPI_Waitall, static_cast<int>(open.size()), open.data(), MPI_STATUSES_IGNORE);
        open.clear();
    };
    const auto post = [&](End& end, Index first, Index count, const DealtMatrix& other, int column, const auto& start) {
        char* values = static_cast<char*>(end.matrix.values) + first * end.matrix.stride * entry_bytes;
        for (auto& [row, selection] : end.selections) {
            check_mpi(start(values, static_cast<int>(count), selection.type(entry_bytes, end.matrix.stride),
                            other.ranks[row * other.columns.parts + column], 0, ranks.handle(), &open.emplace_back()),
                      operation);
        }
    };
    const Index widest = std::max<Index>(1, message_bytes / (from.rows.length * entry_bytes));
    for_each_passage(from.columns, to.columns, widest, [&](const Passage& columns) {
        if (columns.to_part == receiving.column)
            post(receiving, columns.to_local, columns.length, from, columns.from_part, MPI_Irecv);
        if (columns.from_part == sending.column)
            post(sending, columns.from_local, columns.length, to, columns.to_part, MPI_Isend);
        if (open.size() >= most_open) wait();
    });
    wait();
}

}  // namespace krylith
