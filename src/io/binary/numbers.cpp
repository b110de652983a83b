#include "io/binary/numbers.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "io/reader.hpp"

namespace krylith::io {
namespace {

template <class Stored>
double load_as(const char* from) {
    Stored number;
    std::memcpy(&number, from, sizeof(number));
    return static_cast<double>(number);
}

double from_half_precision(unsigned bits) {
    const int exponent = static_cast<int>((bits >> 10U) & 31U);
    const double fraction = bits & 1023U;
    const double size = exponent == 31  ? (fraction == 0 ? INFINITY : NAN)
                        : exponent == 0 ? std::ldexp(fraction, -24)
                                        : std::ldexp(1024 + fraction, exponent - 25);
    return bits >> 15U != 0 ? -size : size;
}

double decode_part(const char* from, char kind, int bytes, bool swapped) {
    std::array<char, 16> reversed;
    if (swapped) {
        std::reverse_copy(from, from + bytes, reversed.begin());
        from = reversed.data();
    }
    const bool real = kind == 'f' || kind == 'c';
    switch (bytes) {
        case 1:
            return kind == 'b'   ? (*from != 0 ? 1 : 0)
                   : kind == 'i' ? load_as<std::int8_t>(from)
                                 : load_as<std::uint8_t>(from);
        case 2:
            if (real) return from_half_precision(static_cast<unsigned>(load_as<std::uint16_t>(from)));
            return kind == 'i' ? load_as<std::int16_t>(from) : load_as<std::uint16_t>(from);
        case 4:
            return real          ? load_as<float>(from)
                   : kind == 'i' ? load_as<std::int32_t>(from)
                                 : load_as<std::uint32_t>(from);
        case 8:
            return real ? load_as<double>(from) : kind == 'i' ? load_as<Index>(from) : load_as<std::uint64_t>(from);
        default:
            return load_as<long double>(from);
    }
}

}  // namespace

Index Numbers::index(Index least, Index most, const char* rule) {
    const double number = value().re;
    if (std::abs(number) >= 0x1p53 || number != std::floor(number) || static_cast<Index>(number) < least ||
        static_cast<Index>(number) > most) {
        refuse("{} is {}, but {} must be {}", place(), number, rule,
               least == most ? fmt::format("{}", least) : fmt::format("a whole number from {} to {}", least, most));
    }
    return static_cast<Index>(number);
}

bool NumberType::is_known() const {
    const auto is_among = [](int width, int least, int most) {
        return width >= least && width <= most && (width & (width - 1)) == 0;
    };
    constexpr int longest = sizeof(long double);
    if (kind == 'c') return is_among(bytes, 8, 2 * longest);
    if (kind == 'f') return is_among(bytes, 2, longest);
    return kind == 'b' ? bytes == 1 : (kind == 'i' || kind == 'u') && is_among(bytes, 1, 8);
}

ComplexDouble NumberType::decode(const char* from) const {
    if (kind != 'c') return decode_part(from, kind, bytes, swapped);
    return {decode_part(from, kind, bytes / 2, swapped), decode_part(from + bytes / 2, kind, bytes / 2, swapped)};
}

void BinaryNumbers::seek(Index first, Index count) {
    next_ = first;
    wanted_end_ = first + count;
}

ComplexDouble BinaryNumbers::value() {
    constexpr Index piece = 1 << 13;
    const int width = array_.type.bytes;
    if (next_ >= buffer_end_) {
        const Index count = std::clamp<Index>(wanted_end_ - next_, 1, piece);
        bytes_.seek(array_.offset + next_ * width);
        buffer_ = bytes_.read(count * width);
        if (std::ssize(buffer_) != count * width) refuse("{} is cut short", array_.name);
        buffer_first_ = next_;
        buffer_end_ = next_ + count;
    }
    const ComplexDouble number = array_.type.decode(&buffer_[(next_++ - buffer_first_) * width]);
    if (!is_finite(number))
        refuse("{} is {}, but every value must be finite", place(), std::isfinite(number.re) ? number.im : number.re);
    return number;
}

void BinaryNumbers::finish(const Communicator& ranks) {
    if (ranks.rank() + 1 == ranks.size()) bytes_.finish();
}

std::string BinaryNumbers::place() const { return fmt::format("{}: number {} (from 0)", array_.name, next_ - 1); }

void walk_compressed(const Communicator& ranks, CompressedPattern pattern, Numbers& offsets, Numbers& indices,
                     const std::function<void(Index, Index)>& begin, const std::function<void(Index, Index)>& take) {
    const auto [lines, line_length, entries, base] = pattern;
    const RowShare mine = even_share(ranks, lines);
    HostArray<Index> starts;
    offsets.seek(mine.first, mine.end - mine.first + 1);
    for (Index line = mine.first; line <= mine.end; ++line) {
        const Index least = line == lines ? entries : starts.empty() ? 0 : starts.back();
        const char* rule = line == 0 ? "the first offset" : line == lines ? "the last offset" : "this offset";
        starts.push_back(offsets.index(least + base, (line == 0 ? 0 : entries) + base, rule) - base);
    }
    indices.seek(starts.front(), starts.back() - starts.front());
    begin(starts.front(), starts.back() - starts.front());
    for (Index line = mine.first; line < mine.end; ++line) {
        for (Index k = starts[line - mine.first]; k < starts[line - mine.first + 1]; ++k)
            take(line, indices.index(base, line_length - 1 + base, "an index") - base);
    }
}

StoredMatrix dense_object(const BinaryArray& array, const std::string& path, Index rows, Index columns,
                          Orientation order) {
    const NumberType type = array.type;
    StoredMatrix matrix =
        streamed_object(array.source, path, false, type.kind == 'c', rows, columns, array.count, {.values = array});
    matrix.single_precision = type.is_single();
    matrix.orientation = order;
    return matrix;
}

template <class T>
void read_binary_rows(const Communicator& ranks, const StoredMatrix& matrix, DenseBlock<T>& block) {
    BinaryNumbers values(*matrix.reader->values);
    std::optional<BinaryNumbers> imaginary_parts;
    if (matrix.reader->imaginary_parts) imaginary_parts.emplace(*matrix.reader->imaginary_parts);
    const auto seek = [&](Index first, Index count) {
        values.seek(first, count);
        if (imaginary_parts) imaginary_parts->seek(first, count);
    };
    const bool by_rows = matrix.orientation == Orientation::rows;
    const Index lines = block.values.empty() ? 0 : by_rows ? block.rows : block.columns;
    const Index length = by_rows ? block.columns : block.rows;
    if (by_rows) seek(block.first_row * block.columns, block.rows * block.columns);
    for (Index line = 0; line < lines; ++line) {
        if (!by_rows) seek(line * block.global_rows + block.first_row, block.rows);
        for (Index k = 0; k < length; ++k) {
            const ComplexDouble value = values.value();
            T& entry = by_rows ? block(line, k) : block(k, line);
            entry = from_parts<T>(value.re, imaginary_parts ? imaginary_parts->value().re : value.im);
            if (!is_finite(entry)) refuse("{} has a value beyond single precision", matrix.location.name());
        }
    }
    values.finish(ranks);
}

#define INSTANTIATE(T) template void read_binary_rows(const Communicator&, const StoredMatrix&, DenseBlock<T>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io
