#include "io/array_file.hpp"

#include <zlib.h>

#include <array>
#include <charconv>
#include <new>

#include "core/errors.hpp"
#include "io/binary/numpy.hpp"
#include "io/text/words.hpp"
#include "io/triplets.hpp"

namespace krylith::io {
namespace {

std::string banner(const char* format, bool complex) {
    return fmt::format("%%MatrixMarket matrix {} {} general\n", format, complex ? "complex" : "real");
}

}  // namespace

/// Passes a rank's text on in pieces. Compressed, it is one gzip member; readers take the members as one text.
class ArrayFile::Printer {
public:
    Printer(bool compressed, SlabWriter::Sink sink) : compressed_(compressed), sink_(std::move(sink)) {
        constexpr int gzip_window = MAX_WBITS + 16;
        constexpr int memory_level = 8;
        if (compressed && deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, memory_level,
                                       Z_DEFAULT_STRATEGY) != Z_OK)
            throw std::bad_alloc();
    }
    Printer(const Printer&) = delete;
    Printer& operator=(const Printer&) = delete;
    ~Printer() {
        if (compressed_) deflateEnd(&stream_);
    }

    void text(std::string_view letters) {
        pending_ += letters;
        if (pending_.size() >= piece_bytes) pass_on(Z_NO_FLUSH);
    }

    /// The indices, if any, come first.
    template <class T, class... Indices>
    void entry(T value, Indices... indices) {
        std::array<char, 128> line;
        char* end = line.data();
        const auto word = [&](auto number) {
            end = std::to_chars(end, end + 30, number).ptr;
            *end++ = ' ';
        };
        (word(indices), ...);
        word(real(value));
        if constexpr (is_complex<T>) word(imaginary(value));
        end[-1] = '\n';
        text({line.data(), end});
    }

    void finish() { pass_on(Z_FINISH); }

private:
    static constexpr unsigned piece_bytes = 1U << 18U;

    void pass_on(int flush) {
        if (compressed_) {
            HostArray<char> packed(piece_bytes);
            stream_.next_in = reinterpret_cast<Bytef*>(pending_.data());
            stream_.avail_in = static_cast<uInt>(pending_.size());
            do {
                stream_.next_out = reinterpret_cast<Bytef*>(packed.data());
                stream_.avail_out = piece_bytes;
                deflate(&stream_, flush);
                sink_({packed.data(), piece_bytes - stream_.avail_out});
            } while (stream_.avail_out == 0);
        } else {
            sink_(pending_);
        }
        pending_.clear();
    }

    bool compressed_;
    SlabWriter::Sink sink_;
    std::string pending_;
    z_stream stream_{};
};

ArrayFile::ArrayFile(const Communicator& ranks, std::string path, const std::vector<std::string>& input_files,
                     const Results& results)
    : ranks_(ranks),
      path_(std::move(path)),
      format_(format_named(path_)),
      command_(results.command),
      destination_(ranks, path_, input_files, results) {
    ranks.agree([&] {
        if (ranks.rank() == 0 && format_ == FileFormat::numpy)
            notice_ = std::make_unique<Destination>(path_ + ".not-converged", input_files, Results{});
    });
}

void ArrayFile::require_room_for_sparse() const {
    if (format_ != FileFormat::matrix_market)
        refuse(
            "cannot write {}: the matrix is sparse, and that ending names a dense array; end the name in .mtx or .h5",
            path_);
}

/// A mere copy is like any other file, so it is not signed.
std::string ArrayFile::remarks(char comment, const std::optional<Outcome>& outcome) const {
    if (!outcome && (command_ == "convert" || command_ == "save")) return "";
    std::string text = fmt::format("{}{}{}\n", comment, command_comment, command_);
    if (!outcome) return text;
    text += fmt::format("{0} converged = {1}\n{0} reason = {2}\n{0} relative_residual = {3}\n", comment,
                        outcome->converged ? 1 : 0, outcome->reason, outcome->relative_residual);
    return outcome->transpose == "none" ? text : text + fmt::format("{} transpose = {}\n", comment, outcome->transpose);
}

/// A rank's text starts where that of the ranks before it ends, so they all print theirs first to learn its length.
/// A text that is too long to keep is printed a second time.
void ArrayFile::write_lines(const std::string& header, const std::function<void(Printer&)>& print) {
    constexpr Index most_kept_bytes = Index{1} << 27;
    const auto print_all = [&](const SlabWriter::Sink& sink) {
        Printer printer(in_lower_case(path_).ends_with(".gz"), sink);
        if (ranks_.rank() == 0) printer.text(header);
        print(printer);
        printer.finish();
    };
    destination_.begin();
    Index bytes = 0;
    std::vector<std::string> kept;
    ranks_.agree([&] {
        if (ranks_.size() == 1) return;
        print_all([&](std::string_view piece) {
            bytes += std::ssize(piece);
            if (bytes > most_kept_bytes) return kept.clear();
            kept.emplace_back(piece);
        });
    });
    destination_.slabs().write(ranks_.sum_before(bytes), bytes, [&](const SlabWriter::Sink& sink) {
        if (kept.empty()) print_all(sink);
        for (const std::string& piece : kept) sink(piece);
    });
}

template <class T>
void ArrayFile::write(const CsrBlock<T>& block) {
    require_room_for_sparse();
    const std::string sizes =
        fmt::format("{} {} {}\n", block.global_rows, block.global_columns, ranks_.sum(block.entries()));
    write_lines(banner("coordinate", is_complex<T>) + remarks('%', {}) + sizes, [&](Printer& file) {
        for (Index row = 0; row < block.rows(); ++row) {
            for (Index k = block.offsets[row]; k < block.offsets[row + 1]; ++k) {
                file.entry(block.values[k], block.first_row + row + 1, block.columns[k] + 1);
            }
        }
    });
}

void ArrayFile::write_dense(const Dense& block, const std::optional<Outcome>& outcome) {
    const bool failed = outcome && !outcome->converged;
    notice_text_ = failed ? remarks('#', outcome) : "";
    if (format_ == FileFormat::numpy) return write_numpy(block, remarks('#', outcome));
    ranks_.agree([&] {
        for (Index k = 0; k < block.rows * block.columns && (block.type.kind == 'i' || block.type.kind == 'u'); ++k) {
            if (std::abs(block.type.decode(block.at(k, 0)).re) >= 0x1p53)
                refuse("{} would round integers beyond 2^53; save them to a .npy or a .h5", path_);
        }
    });
    // Not every program reads a table with comments, so only one that must not pass unnoticed has any.
    if (format_ == FileFormat::table) return write_table(block, notice_text_);
    block.type.kind == 'c' ? write_market<ComplexDouble>(block, remarks('%', outcome))
                           : write_market<double>(block, remarks('%', outcome));
}

/// The remarks follow the values, where NumPy does not look.
void ArrayFile::write_numpy(const Dense& block, const std::string& remarks) {
    std::vector<Index> shape{block.global_rows, block.columns};
    if (block.dimensions == 1 && block.columns == 1) shape.pop_back();
    const std::string header = numpy::header_for(block.type, shape);
    const Index row_bytes = block.columns * block.type.bytes;
    const auto write_once = [&](Index offset, const std::string& text) {
        const std::string_view mine = ranks_.rank() == 0 ? text : std::string_view();
        destination_.slabs().write(offset, std::ssize(mine), [&](const SlabWriter::Sink& sink) { sink(mine); });
    };
    destination_.begin();
    write_once(0, header);
    destination_.slabs().write(std::ssize(header) + block.first_row * row_bytes, block.rows * row_bytes,
                               [&](const SlabWriter::Sink& sink) {
                                   constexpr std::size_t piece_bytes = 1U << 20U;
                                   std::string piece;
                                   for (Index row = 0; row < block.rows; ++row) {
                                       for (Index column = 0; column < block.columns; ++column)
                                           piece.append(block.at(row, column), block.type.bytes);
                                       if (piece.size() < piece_bytes && row + 1 < block.rows) continue;
                                       sink(piece);
                                       piece.clear();
                                   }
                               });
    write_once(std::ssize(header) + block.global_rows * row_bytes, remarks.empty() ? "" : "\n" + remarks);
}

template <class T>
void ArrayFile::write_market(const Dense& block, const std::string& remarks) {
    // An array runs down its columns, so each value goes to the rank that writes its line.
    const RowShare mine = even_share(ranks_, block.global_rows * block.columns);
    Triplets<T> entries;
    ranks_.agree([&] {
        entries.reserve(block.rows * block.columns);
        for (Index k = 0; k < block.rows * block.columns; ++k) {
            const ComplexDouble value = block.type.decode(block.at(k, 0));
            entries.push_back({k / block.rows * block.global_rows + block.first_row + k % block.rows, 0,
                               from_parts<T>(value.re, value.im)});
        }
    });
    entries = deliver(ranks_, std::move(entries), mine);
    write_lines(banner("array", is_complex<T>) + remarks + fmt::format("{} {}\n", block.global_rows, block.columns),
                [&](Printer& file) {
                    HostArray<T> values(entries.size());
                    for (const Triplet<T>& entry : entries) values[entry.row - mine.first] = entry.value;
                    for (const T value : values) file.entry(value);
                });
}

void ArrayFile::write_table(const Dense& block, const std::string& remarks) {
    std::string name = in_lower_case(path_);
    if (name.ends_with(".gz")) name.resize(name.size() - 3);
    const char separator = name.ends_with(".csv") ? ',' : name.ends_with(".tsv") ? '\t' : ' ';
    write_lines(remarks, [&](Printer& file) {
        std::array<char, 64> cell;
        const auto print = [](char* to, double part) {
            return std::to_chars(to, to + 30, part, std::chars_format::scientific, table_decimals).ptr;
        };
        for (Index row = 0; row < block.rows; ++row) {
            for (Index column = 0; column < block.columns; ++column) {
                const ComplexDouble value = block.type.decode(block.at(row, column));
                char* end = print(cell.data(), value.re);
                if (block.type.kind == 'c') {
                    if (!std::signbit(value.im)) *end++ = '+';
                    end = print(end, value.im);
                    *end++ = 'j';
                }
                *end++ = column + 1 < block.columns ? separator : '\n';
                file.text({cell.data(), end});
            }
        }
    });
}

/// At no time does a failure lack its notice.
void ArrayFile::commit() {
    ranks_.agree([&] {
        if (notice_ && !notice_text_.empty()) notice_->commit_text(notice_text_);
    });
    destination_.commit();
    ranks_.agree([&] {
        if (notice_ && notice_text_.empty()) notice_->remove();
    });
}

std::string name_beside(const std::string& path, const std::string& result) {
    const std::size_t ending =
        path.rfind('.', in_lower_case(path).ends_with(".gz") ? path.size() - 4 : std::string::npos);
    return std::string(path).insert(ending, "_" + result);
}

#define INSTANTIATE(T) template void ArrayFile::write(const CsrBlock<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io
