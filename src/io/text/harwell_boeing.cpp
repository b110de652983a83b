#include "io/text/harwell_boeing.hpp"

#include <algorithm>

#include "io/text/fortran_numbers.hpp"
#include "io/text/shared_lines.hpp"

namespace krylith::io::harwell_boeing {
namespace {

bool is_one_of(char letter, std::string_view letters) { return letters.find(letter) != std::string_view::npos; }

/// Such as "RUA": the scalar, the symmetry, and assembled or elemental.
bool starts_with_matrix_type(std::string_view line) {
    const std::string type = in_lower_case(Words(line).word());
    return type.size() == 3 && is_one_of(type[0], "rcipq") && is_one_of(type[1], "suhzr") && is_one_of(type[2], "ae");
}

/// Of Rutherford-Boeing's right-hand sides, solutions, estimates and coordinates.
bool starts_with_vector_type(std::string_view line) {
    const std::string type = in_lower_case(line.substr(0, 3));
    return type == "rhs" || type == "sln" || type == "est" || type == "geo";
}

/// A matrix by columns, or a sum of dense elements.
struct Sparse {
    Index rows = 0;
    Symmetry symmetry = Symmetry::general;
    FortranArray offsets;
    FortranArray indices;
    std::optional<FortranArray> values;  ///< a pattern has none

    void read_columns(const Communicator& ranks, Entries& entries) const {
        ranks.agree([&] {
            FortranNumbers offset(offsets);
            FortranNumbers index(indices);
            FortranNumbers value(values.value_or(indices));
            const auto begin = [&](Index first, Index count) {
                entries.reserve(count * (symmetry == Symmetry::general ? 1 : 2));
                value.seek(first, count);
            };
            walk_compressed(ranks, {offsets.length - 1, rows, indices.length, 1}, offset, index, begin,
                            [&](Index column, Index row) { entries.add(row, column, values ? value.value() : 1); });
        });
        entries.add_mirror_images(ranks, symmetry, "type");
    }

    /// An element lists its variables, and has its values by columns: with a symmetry, those from the diagonal down.
    void read_elements(const Communicator& ranks, Entries& entries) const {
        HostArray<std::pair<Index, Index>> variables;  // with their elements
        ranks.agree([&] {
            FortranNumbers offset(offsets);
            FortranNumbers index(indices);
            walk_compressed(
                ranks, {offsets.length - 1, rows, indices.length, 1}, offset, index, [](Index, Index) {},
                [&](Index element, Index variable) { variables.emplace_back(element, variable); });
        });
        const auto for_each_column = [&](const auto& take) {
            for (Index first = 0, end = 0; first < std::ssize(variables); first = end) {
                while (end < std::ssize(variables) && variables[end].first == variables[first].first) ++end;
                for (Index j = first; j < end; ++j) take(j, symmetry == Symmetry::general ? first : j, end);
            }
        };
        Index count = 0;
        for_each_column([&](Index /*column*/, Index top, Index end) { count += end - top; });
        if (const Index needed = ranks.sum(count); needed != values->length)
            refuse("{} promises {} values, but its elements have {}", offsets.source.name, values->length, needed);
        const Index before = ranks.sum_before(count);
        ranks.agree([&] {
            entries.reserve(count * (symmetry == Symmetry::general ? 1 : 2));
            FortranNumbers numbers(*values);
            numbers.seek(before, count);
            for_each_column([&](Index j, Index top, Index end) {
                for (Index i = top; i < end; ++i) {
                    const ComplexDouble value = numbers.value();
                    entries.add(variables[i].second, variables[j].second, value);
                    if (i != j && symmetry != Symmetry::general)
                        entries.add(variables[j].second, variables[i].second,
                                    symmetry == Symmetry::hermitian ? conjugate(value) : value);
                }
            });
        });
    }
};

/// Takes the header line by line, and lays out the arrays that follow it. Faults are BadLines.
class Parser {
public:
    explicit Parser(const Source& source) : source_(source), bytes_(text_size(source)), lines_(source) {}

    Objects objects() {
        try {
            next_line();  // the title
            const std::string second = next_line();
            return starts_with_vector_type(second) ? vector_file(second) : matrix_file(second);
        } catch (const BadLine& bad) {
            refuse("{}, line {}: {}", source_.name, line_number_, bad.what());
        }
    }

private:
    std::string next_line() {
        std::string_view line;
        ++line_number_;
        if (!lines_.next(line)) throw BadLine("the file ends within its header");
        return in_lower_case(line);
    }

    /// Those that are left out are zero, as blank fields are.
    static std::vector<Index> counts_in(std::string_view line, std::size_t least) {
        std::vector<Index> counts = integers_in(line);
        if (counts.size() < least || std::ranges::min(counts) < 0)
            throw BadLine(fmt::format("expected {} counts, but found {}", least, quoted(trimmed(line))));
        counts.resize(5);
        return counts;
    }

    void take_formats(std::size_t least) {
        formats_ = parse_fortran_formats(next_line());
        if (formats_.size() < least) throw BadLine(fmt::format("expected {} Fortran formats, such as (16I5)", least));
    }

    FortranArray next_array(const FortranFormat& format, Index length, bool complex = false, Index records = 1) {
        if (static_cast<double>(length) * static_cast<double>(records) > static_cast<double>(bytes_))
            refuse("{} promises {} numbers, more than a text of {} bytes can hold", source_.name,
                   static_cast<double>(length) * static_cast<double>(records), bytes_);
        FortranArray array{source_, lines_.position(), lines_before_, format, complex, length, records};
        lines_before_ += array.lines();
        return array;
    }

    Sparse next_sparse(Index rows, Index lines, Index indices, const FortranFormat* of_values, Index values) {
        Sparse sparse{
            rows, Symmetry::general, next_array(formats_[0], lines + 1), next_array(formats_[1], indices), {}};
        if (of_values != nullptr) sparse.values = next_array(*of_values, values, complex_);
        return sparse;
    }

    [[nodiscard]] StoredMatrix by_columns(const Sparse& sparse, const char* path) const {
        const auto read = [sparse](const Communicator& ranks, Entries& entries) {
            sparse.read_columns(ranks, entries);
        };
        return streamed_object(source_, path, true, complex_, sparse.rows, sparse.offsets.length - 1,
                               sparse.indices.length, {read});
    }

    StoredMatrix next_dense(const char* path, Index rows, Index columns, bool line_for_each) {
        if (static_cast<double>(rows) * static_cast<double>(columns) > static_cast<double>(bytes_))
            throw BadLine(fmt::format("a text of {} bytes cannot hold {} vectors of length {}", bytes_, columns, rows));
        const FortranArray array =
            next_array(formats_.back(), line_for_each ? rows : rows * columns, complex_, line_for_each ? columns : 1);
        const auto read = [=](const Communicator& ranks, Entries& entries) {
            ranks.agree([&] {
                const auto [first, end] = even_share(ranks, rows * columns);
                entries.reserve(end - first);
                FortranNumbers numbers(array);
                numbers.seek(first, end - first);
                for (Index k = first; k < end; ++k) entries.add(k % rows, k / rows, numbers.value());
            });
        };
        StoredMatrix vectors = streamed_object(source_, path, false, complex_, rows, columns, rows * columns, {read});
        vectors.dimensions = columns == 1 ? 1 : 2;
        return vectors;
    }

    Objects matrix_file(const std::string& second) {
        const Index vector_lines = counts_in(second, 3)[4];
        const std::string third(trimmed(next_line()));
        if (!starts_with_matrix_type(third))
            throw BadLine(fmt::format("{} is no type of matrix, such as RUA", io::quoted(third)));
        const std::vector<Index> sizes = counts_in(third.substr(3), 3);
        const bool pattern = third[0] == 'p';
        const bool elemental = third[2] == 'e';
        const Index rows = sizes[0];
        complex_ = third[0] == 'c';
        const Symmetry symmetry = third[1] == 's'   ? Symmetry::symmetric
                                  : third[1] == 'h' ? Symmetry::hermitian
                                  : third[1] == 'z' ? Symmetry::skew_symmetric
                                                    : Symmetry::general;
        if (third[0] == 'q' || (elemental && pattern))
            throw BadLine(fmt::format("a file of type {} holds no values", third.substr(0, 3)));
        if (elemental && is_one_of(third[1], "zr"))
            throw BadLine("rectangular and skew-symmetric elements are not read; assemble the matrix");
        if (!elemental && symmetry != Symmetry::general && rows != sizes[1])
            throw BadLine(
                fmt::format("a matrix with a symmetry must be square, but this one is {} x {}", rows, sizes[1]));
        take_formats(pattern ? 2 : 3);
        const std::string vectors = vector_lines > 0 ? next_line() + "   " : "";

        Sparse sparse =
            next_sparse(rows, sizes[1], sizes[2], pattern ? nullptr : &formats_[2], sizes[elemental ? 3 : 2]);
        sparse.symmetry = symmetry;
        const char* path = vectors.empty() ? "" : "/A";
        const auto assemble = [sparse](const Communicator& ranks, Entries& entries) {
            sparse.read_elements(ranks, entries);
        };
        Objects objects{elemental ? streamed_object(source_, path, true, complex_, rows, rows, sizes[3], {assemble})
                                  : by_columns(sparse, path)};
        if (!vectors.empty()) add_vectors(vectors, vector_lines, elemental, objects);
        return objects;
    }

    /// The fifth line starts with F for full right-hand sides or M for those stored like the matrix, then G if guesses
    /// follow, and X if solutions do.
    void add_vectors(const std::string& fifth, Index lines, bool elemental, Objects& objects) {
        if (!is_one_of(fifth[0], "fm"))
            throw BadLine(fmt::format("{} is no type of right-hand side, such as F or MGX", quoted(trimmed(fifth))));
        const std::vector<Index> sizes = counts_in(fifth.substr(3), 1);
        const Index rows = objects[0].rows;
        const Index count = sizes[0];
        if (count == 0) return;
        if (fifth[0] == 'm' && elemental)
            return objects.push_back(unreadable_object(
                source_, "/b", source_.name + " has its right-hand side by elements, which is not read; give --rhs"));
        // All vectors of a kind should run on, but some writers begin a line with each. The count of lines tells.
        const Index kinds = 1 + (fifth[1] == 'g' ? 1 : 0) + (fifth[2] == 'x' ? 1 : 0);
        const auto lines_of = [&](double vectors) {
            return std::ceil(vectors * static_cast<double>(rows) * (complex_ ? 2 : 1) /
                             static_cast<double>(formats_.back().size()));
        };
        const double stated = static_cast<double>(lines) / static_cast<double>(kinds);
        const auto vectors = static_cast<double>(count);
        const bool line_for_each = fifth[0] == 'f' && stated != lines_of(vectors) && stated == vectors * lines_of(1);
        if (line_for_each && kinds > 1) {
            return objects.push_back(
                unreadable_object(source_, "/b",
                                  source_.name + " begins a line with each vector, so its guesses or solutions may lie "
                                                 "between its right-hand sides; give --rhs"));
        }
        objects.push_back(fifth[0] == 'f'
                              ? next_dense("/b", rows, count, line_for_each)
                              : by_columns(next_sparse(rows, count, sizes[1], &formats_.back(), sizes[1]), "/b"));
        if (fifth[1] == 'g') objects.push_back(next_dense("/x0", rows, count, line_for_each));
        if (fifth[2] == 'x') objects.push_back(next_dense("/x", rows, count, line_for_each));
    }

    /// The second line has the type, a letter for the side, one for the organisation, eight for a name, the scalar and
    /// the sizes.
    Objects vector_file(const std::string& second) {
        constexpr std::size_t after_name = 14;
        const std::string_view rest = trimmed(std::string_view(second).substr(std::min(after_name, second.size())));
        if (rest.empty() || !is_one_of(rest[0], "rci") || second[4] == 'e')
            throw BadLine("only full and sparse vectors with values are read");
        complex_ = rest[0] == 'c';
        const std::vector<Index> sizes = counts_in(rest.substr(1), 2);
        const bool sparse = second.starts_with("rhs") && second[4] == 's';
        take_formats(sparse ? 3 : 1);
        return {sparse ? by_columns(next_sparse(sizes[0], sizes[1], sizes[2], &formats_[2], sizes[2]), "")
                       : next_dense("", sizes[0], sizes[1], false)};
    }

    Source source_;
    Index bytes_;
    LineReader lines_;
    Index line_number_ = 0;
    Index lines_before_ = 0;
    bool complex_ = false;
    std::vector<FortranFormat> formats_;
};

}  // namespace

bool recognises(std::string_view start) {
    const std::vector<std::string_view> lines = first_lines(start, 4);
    if (lines.size() < 3) return false;
    if (starts_with_vector_type(lines[1]) && trimmed(lines[2]).starts_with('(')) return true;
    return starts_with_matrix_type(lines[2]) &&
           (!integers_in(lines[1]).empty() || (lines.size() > 3 && trimmed(lines[3]).starts_with('(')));
}

Objects contents(const Source& source) { return Parser(source).objects(); }

}  // namespace krylith::io::harwell_boeing
