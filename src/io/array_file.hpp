#pragma once

#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"
#include "io/binary/numbers.hpp"
#include "io/destination.hpp"

namespace krylith::io {

/// A file of one matrix: Matrix Market, NumPy's .npy or a table, as its name says. Text is gzipped if the name ends in
/// .gz, and has the digits that give each double back. It keeps the promises of an OutputFile, and all but destruction
/// is collective.
class ArrayFile {
public:
    ArrayFile(const Communicator& ranks, std::string path, const std::vector<std::string>& input_files,
              const Results& results);

    /// For double and ComplexDouble. Only Matrix Market takes it.
    template <class T>
    void write(const CsrBlock<T>& block);
    /// For the four scalars, and integers of 64 bits. A single column is a vector if `dimensions` is 1.
    template <class T>
    void write(const DenseBlock<T>& block, int dimensions, const std::optional<Outcome>& outcome = {}) {
        const char kind = is_complex<T> ? 'c' : std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
        write_dense({block.global_rows,
                     block.first_row,
                     block.rows,
                     block.columns,
                     dimensions,
                     {kind, sizeof(T)},
                     reinterpret_cast<const char*>(block.values.data())},
                    outcome);
    }
    void commit();

    /// Refuses a sparse matrix for any other format than Matrix Market.
    void require_room_for_sparse() const;

private:
    struct Dense {
        Index global_rows;
        Index first_row;
        Index rows;
        Index columns;
        int dimensions;
        NumberType type;
        const char* values;

        [[nodiscard]] const char* at(Index row, Index column) const {
            return values + (row + column * rows) * type.bytes;
        }
    };
    class Printer;

    void write_dense(const Dense& block, const std::optional<Outcome>& outcome);
    void write_numpy(const Dense& block, const std::string& remarks);
    template <class T>
    void write_market(const Dense& block, const std::string& remarks);
    void write_table(const Dense& block, const std::string& remarks);
    void write_lines(const std::string& header, const std::function<void(Printer&)>& print);
    [[nodiscard]] std::string remarks(char comment, const std::optional<Outcome>& outcome) const;

    const Communicator& ranks_;
    std::string path_;
    FileFormat format_;
    std::string command_;
    SharedDestination destination_;
    std::unique_ptr<Destination>
        notice_;  ///< on rank 0: NumPy shows no comments, so a file beside it tells of a failure
    std::string notice_text_;
};

/// "x_b.npy" for "x.npy" and "b": where a command with several results puts another of them.
std::string name_beside(const std::string& path, const std::string& result);

}  // namespace krylith::io
