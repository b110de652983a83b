#pragma once

#include "io/binary/numbers.hpp"
#include "io/line_reader.hpp"

/// Arrays that Fortran's formats have laid out in lines. Nothing here is collective.
namespace krylith::io {

/// Where a number lies in its line, and how it is read.
struct FortranField {
    std::size_t first;
    std::size_t width;
    char letter;
    int decimals;
    int scale;
};

using FortranFormat = std::vector<FortranField>;

/// The formats of a line, such as "(16I5) (1P,4(1X,D19.12))", or a BadLine.
std::vector<FortranFormat> parse_fortran_formats(std::string_view line);

/// `records` runs of `length` values, each of which starts a line. Blank lines do not count.
struct FortranArray {
    Source source;
    Index body_start = 0;    ///< in bytes
    Index lines_before = 0;  ///< from there
    FortranFormat format;
    bool complex = false;
    Index length = 0;
    Index records = 1;

    [[nodiscard]] Index record_fields() const { return length * (complex ? 2 : 1); }
    [[nodiscard]] Index record_lines() const {
        return length == 0 ? 0 : ceil_divide<Index>(record_fields(), std::ssize(format));
    }
    [[nodiscard]] Index lines() const { return records * record_lines(); }
};

class FortranNumbers final : public Numbers {
public:
    explicit FortranNumbers(const FortranArray& array);

    void seek(Index first, Index count) override;
    ComplexDouble value() override;

private:
    [[nodiscard]] std::string place() const override;
    double next_field();
    void load_line(Index line, std::size_t fields);

    FortranArray array_;
    LineReader lines_;
    Index lines_taken_ = 0;
    Index line_start_ = 0;  ///< in bytes
    Index next_ = 0;        ///< of all fields
    std::vector<double> line_values_;
};

}  // namespace krylith::io
