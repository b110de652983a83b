#include "io/matrix_market/writer.hpp"

#include <strings.h>
#include <zlib.h>

#include <array>
#include <charconv>
#include <new>

#include "core/errors.hpp"
#include "io/triplets.hpp"

namespace krylith::io::matrix_market {
namespace {

/// Passes a rank's text on in pieces. Compressed, it is one gzip member; readers take the members as one text.
class Printer {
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

template <class T>
std::string banner(const char* format) {
    return fmt::format("%%MatrixMarket matrix {} {} general\n", format, is_complex<T> ? "complex" : "real");
}

}  // namespace

Writer::Writer(const Communicator& ranks, std::string path, const std::vector<std::string>& input_files,
               const Results& results)
    : ranks_(ranks),
      path_(std::move(path)),
      command_(results.command),
      destination_(ranks, path_, input_files, results) {}

/// A rank's text starts where that of the ranks before it ends, so they all print theirs first to learn its length.
/// A text that is too long to keep is printed a second time.
template <class Print>
void Writer::write_lines(const std::string& header, const Print& print) {
    constexpr Index most_kept_bytes = Index{1} << 27;
    const auto print_all = [&](const SlabWriter::Sink& sink) {
        Printer printer(strcasecmp(std::filesystem::path(path_).extension().c_str(), ".gz") == 0, sink);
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
    destination_.commit();
}

template <class T>
void Writer::commit(const CsrBlock<T>& block) {
    const std::string sizes =
        fmt::format("{} {} {}\n", block.global_rows, block.global_columns, ranks_.sum(block.entries()));
    write_lines(banner<T>("coordinate") + sizes, [&](Printer& file) {
        for (Index row = 0; row < block.rows(); ++row) {
            for (Index k = block.offsets[row]; k < block.offsets[row + 1]; ++k) {
                file.entry(block.values[k], block.first_row + row + 1, block.columns[k] + 1);
            }
        }
    });
}

template <class T>
void Writer::commit(const DenseBlock<T>& block, const std::optional<Outcome>& outcome) {
    // An array runs down its columns, so each value goes to the rank that writes its line.
    const Index lines = block.global_rows * block.columns;
    const RowShare mine = even_share(ranks_, lines);
    Triplets<T> entries;
    ranks_.agree([&] {
        entries.reserve(block.values.size());
        for (Index k = 0; k < std::ssize(block.values); ++k) {
            entries.push_back(
                {k / block.rows * block.global_rows + block.first_row + k % block.rows, 0, block.values[k]});
        }
    });
    entries = deliver(ranks_, std::move(entries), mine);
    std::string header = banner<T>("array");
    if (outcome) {
        header += fmt::format("{}{}\n% converged = {}\n% reason = {}\n% relative_residual = {}\n", command_comment,
                              command_, outcome->converged ? 1 : 0, outcome->reason, outcome->relative_residual);
        if (outcome->transpose != "none") header += fmt::format("% transpose = {}\n", outcome->transpose);
    }
    write_lines(header + fmt::format("{} {}\n", block.global_rows, block.columns), [&](Printer& file) {
        HostArray<T> values(entries.size());
        for (const Triplet<T>& entry : entries) values[entry.row - mine.first] = entry.value;
        for (const T value : values) file.entry(value);
    });
}

#define INSTANTIATE(T)                                \
    template void Writer::commit(const CsrBlock<T>&); \
    template void Writer::commit(const DenseBlock<T>&, const std::optional<Outcome>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io::matrix_market
