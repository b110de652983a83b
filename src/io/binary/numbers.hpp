#pragma once

#include <functional>

#include "comm/communicator.hpp"
#include "core/host_blocks.hpp"
#include "io/byte_stream.hpp"
#include "io/stored_matrix.hpp"

/// Arrays of numbers in a stream. Nothing here communicates.
namespace krylith::io {

/// Goes forward through an array, and refuses what is not finite.
class Numbers {
public:
    virtual ~Numbers() = default;

    /// Goes on with number `first`, of which `count` will be taken.
    virtual void seek(Index first, Index count) = 0;
    virtual ComplexDouble value() = 0;
    /// A whole number from `least` to `most`. `rule` says in the message what it is, such as "a row".
    Index index(Index least, Index most, const char* rule);

protected:
    /// Names the number that was taken last.
    [[nodiscard]] virtual std::string place() const = 0;
};

/// In NumPy's terms.
struct NumberType {
    char kind = 'f';  ///< 'b' for Boolean, 'i' and 'u' for integers, 'f' for real and 'c' for complex
    int bytes = 8;
    bool swapped = false;  ///< in the byte order that is not this machine's

    [[nodiscard]] bool is_known() const;
    [[nodiscard]] bool is_single() const { return kind == 'c' ? bytes == 8 : kind == 'f' && bytes <= 4; }
    [[nodiscard]] ComplexDouble decode(const char* from) const;
};

struct BinaryArray {
    Source source;
    std::string name;
    NumberType type;
    Index offset = 0;  ///< in bytes
    Index count = 0;

    [[nodiscard]] Index end() const { return offset + count * type.bytes; }
};

class BinaryNumbers final : public Numbers {
public:
    explicit BinaryNumbers(const BinaryArray& array) : array_(array), bytes_(array.source), wanted_end_(array.count) {}

    void seek(Index first, Index count) override;
    ComplexDouble value() override;
    /// The last rank reads on to the checksum, if there is one.
    void finish(const Communicator& ranks);

private:
    [[nodiscard]] std::string place() const override;

    BinaryArray array_;
    ByteStream bytes_;
    std::string buffer_;
    Index buffer_first_ = 0;
    Index buffer_end_ = 0;
    Index next_ = 0;
    Index wanted_end_;
};

/// The sizes of a pattern in CSR or CSC: a line is a row in the one, and a column in the other.
struct CompressedPattern {
    Index lines;
    Index line_length;
    Index entries;
    Index base;
};

/// Goes through this rank's share of the lines. It calls `begin(first, count)` for their entries, and then
/// `take(line, index)` for each, counted from 0.
void walk_compressed(const Communicator& ranks, CompressedPattern pattern, Numbers& offsets, Numbers& indices,
                     const std::function<void(Index, Index)>& begin, const std::function<void(Index, Index)>& take);

/// A dense matrix that an array holds in the given order.
StoredMatrix dense_object(const BinaryArray& array, const std::string& path, Index rows, Index columns,
                          Orientation order);

/// Fills the rows of `block` from such a matrix.
template <class T>
void read_binary_rows(const Communicator& ranks, const StoredMatrix& matrix, DenseBlock<T>& block);

}  // namespace krylith::io
