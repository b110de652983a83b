#include <fmt/core.h>
#include <zlib.h>

#include "io/fixtures.hpp"
#include "io/line_reader.hpp"
#include "io/triplets.hpp"

namespace krylith::test {
namespace {

using testing::HasSubstr;
using Values = std::vector<double>;

class MatrixMarket : public testing::Test {
protected:
    [[nodiscard]] std::string plain(const std::string& text) const { return scratch.write("a.mtx", text); }
    [[nodiscard]] std::string gzipped(const std::string& text) const {
        on_first_rank([&] {
            gzFile file = gzopen(scratch.path("packed").c_str(), "wb1");
            gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
            gzclose(file);
        });
        return scratch.path("packed");
    }

    template <class T = double>
    void expect_matrix(const std::string& text, const std::vector<T>& expected) const {
        EXPECT_EQ(whole(load<T>(plain(text))), expected) << text;
        EXPECT_EQ(whole(load<T>(gzipped(text))), expected) << text;
    }
    void expect_refusal(const std::string& text, const std::string& clue) const {
        for (const std::string& file : {plain(text), gzipped(text)}) {
            const std::string message = refusal([&] { load<ComplexDouble>(file); });
            EXPECT_THAT(message, HasSubstr(clue));
            EXPECT_THAT(message, HasSubstr(file));
        }
    }

    Scratch scratch;
};

std::string banner(const std::string& words) { return "%%MatrixMarket matrix " + words + "\n"; }
std::string general(const std::string& body) { return banner("coordinate real general") + body; }

TEST_F(MatrixMarket, UnsortedAndRepeatedEntriesAreSummed) {
    expect_matrix(general("2 3 4\n2 3 5\n1 2 1\n2 1 -4\n1 2 2\n"), {0, 3, 0, -4, 0, 5});
}

TEST_F(MatrixMarket, SymmetriesAreExpanded) {
    expect_matrix(banner("coordinate integer symmetric") + "2 2 2\n1 1 4\n2 1 7\n", {4, 7, 7, 0});
    expect_matrix(banner("coordinate real symmetric") + "2 2 2\n1 1 4\n1 2 7\n", {4, 7, 7, 0});
    expect_matrix(banner("coordinate real skew-symmetric") + "2 2 1\n2 1 7\n", {0, -7, 7, 0});
    expect_matrix(banner("coordinate pattern symmetric") + "2 2 2\n2 1\n2 2\n", {0, 1, 1, 1});
    expect_matrix<ComplexDouble>(banner("coordinate complex hermitian") + "2 2 2\n1 1 3 0\n2 1 1 2\n",
                                 {3, {1, -2}, {1, 2}, 0});
    expect_matrix<ComplexDouble>(banner("coordinate complex symmetric") + "2 2 1\n2 1 1 2\n", {0, {1, 2}, {1, 2}, 0});
}

TEST_F(MatrixMarket, ArraysRunDownTheirColumns) {
    expect_matrix(banner("array real general") + "2 3\n1\n2\n3\n4\n5\n6\n", {1, 3, 5, 2, 4, 6});
    expect_matrix(banner("array real symmetric") + "3 3\n1\n2\n3\n4\n5\n6\n", {1, 2, 3, 2, 4, 5, 3, 5, 6});
    expect_matrix(banner("array real skew-symmetric") + "3 3\n1\n2\n3\n", {0, -1, -2, 1, 0, -3, 2, 3, 0});
}

TEST_F(MatrixMarket, MatricesWithoutEntriesAreRead) {
    expect_matrix(general("2 2 0"), {0, 0, 0, 0});
    expect_matrix(general("0 0 0\n"), {});
}

TEST_F(MatrixMarket, TextIsReadAsPeopleSaveIt) {
    const Values expected{1.5, 0, 0, -2};
    expect_matrix("\xEF\xBB\xBF%%MatrixMarket matrix coordinate real general\r\n2 2 2\r\n1 1 1.5\r\n2 2 -2", expected);
    expect_matrix("%%MatrixMarket matrix coordinate real general\r2 2 2\r1 1 1.5\r2 2 -2\r", expected);
    expect_matrix("\n %MATRIXMARKET Matrix COORDINATE Real General\n% a\n\n\t2\t2 2 \n\n 1 1\t1.5 % b\n%\n2 2 -2\n\n",
                  expected);
    expect_matrix(general("2 2 2\n1.000e+00 1.000e+00 1.500e+00\n+2 02 -2.\n"), expected);
}

TEST_F(MatrixMarket, NumbersAreReadInEverySpelling) {
    expect_matrix(banner("array real general") + "7 1\n.5\n-.25\n+3.\n1.5D-03\n2E+2\n1.5-300\n1e-999\n",
                  {0.5, -0.25, 3, 1.5e-3, 200, 1.5e-300, 0});
}

TEST_F(MatrixMarket, ABadLineIsNamedOnWhicheverRankItFalls) {
    for (const int bad : {1, 17, 40}) {
        std::string body = "% a comment\n40 40 40\n";
        for (int k = 1; k <= 40; ++k) body += fmt::format("\n{0} {0} {1}\r\n", k, k == bad ? "abc" : "1");
        expect_refusal(general(body), fmt::format("line {}: the value is 'abc'", 3 + 2 * bad));
    }
}

TEST_F(MatrixMarket, BadEntriesAreRefused) {
    expect_refusal(general("2 2 1\n3 1 1\n"), "line 3: the row is 3");
    expect_refusal(general("2 2 1\n1 0 1\n"), "the column is 0");
    expect_refusal(general("2 2 1\n1.5 1 1\n"), "'1.5'");
    expect_refusal(general("2 2 1\n1 1\n"), "the value is missing");
    expect_refusal(general("2 2 1\n1 1 1,5\n"), "'1,5'");
    expect_refusal(general("2 2 1\n1 1 1-2\n"), "'1-2'");
    expect_refusal(general("2 2 1\n1 1 1 2\n"), "'2' follows");
    for (const char* word : {"nan", "-Inf", "1e999"}) expect_refusal(general("1 1 1\n1 1 ") + word, "not finite");
    expect_refusal(banner("coordinate real skew-symmetric") + "2 2 1\n1 1 1\n", "diagonal");
    expect_refusal(banner("coordinate real symmetric") + "2 2 2\n2 1 1\n1 2 1\n", "one triangle");
}

TEST_F(MatrixMarket, BadHeadersAreRefused) {
    expect_refusal("%%MatrixMarkt matrix coordinate real general\n2 2 1\n1 1 1\n", "not with a Matrix Market banner");
    expect_refusal(banner("coordinate quaternion general"), "'quaternion'");
    expect_refusal(banner("coordinate real") + "1 1 0\n", "general, symmetric");
    expect_refusal(general(""), "ends before");
    expect_refusal(general("2 -2 1\n"), "line 2");
    expect_refusal(banner("array real symmetric") + "2 3\n", "square");
    expect_refusal(general("9 9 9\n1 1 1\n"), "promises 9 entries, but the file holds 1");
    expect_refusal(general("2 2 1\n1 1 1\n2 2 1\n"), "promises 1 entries, but the file holds 2");
    expect_refusal(general("2 2 9000000000000\n1 1 1\n"), "more than a file of");
    expect_refusal(general("900000000000000 2 1\n1 1 1\n"), "a rank holds at most");
    expect_refusal(general(std::string(io::LineReader::longest_line, '%')), "a line of more than");
}

TEST_F(MatrixMarket, AGzipFileThatIsCutShortIsRefused) {
    const std::string file = gzipped(general("2 2 2\n1 1 1\n2 2 1\n"));
    on_first_rank([&] { std::filesystem::resize_file(file, std::filesystem::file_size(file) - 6); });
    EXPECT_THAT(refusal([&] { load(file); }), HasSubstr("cut short"));
}

TEST_F(MatrixMarket, ALongFileIsSplitByNonzeros) {
    constexpr Index n = 100'000;  // more rows than the split has buckets, and more text than the line buffer holds
    const auto length_of = [](Index row) { return row < n / 10 ? 11 : 1; };
    std::string text = general(fmt::format("{0} {0} {1}\n", n, 2 * n));
    for (Index row = n - 1; row >= 0; --row) {
        for (int k = 1; k <= length_of(row); ++k) text += fmt::format("{} {} {}\r\n", row + 1, k, row);
    }
    for (const std::string& file : {plain(text), gzipped(text)}) {
        const CsrBlock<double> block = load(file);
        EXPECT_EQ(world().sum(block.entries()), 2 * n);
        EXPECT_LT(std::abs(block.entries() + block.rows() - 3 * n / world().size()), 30);
        Index wrong = 0;
        for (Index row = 0; row < block.rows(); ++row) {
            wrong += block.offsets[row + 1] - block.offsets[row] != length_of(block.first_row + row) ||
                     block.values[block.offsets[row]] != static_cast<double>(block.first_row + row);
        }
        EXPECT_EQ(wrong, 0);
    }
}

TEST_F(MatrixMarket, VectorsMayBeColumnsRowsOrSparse) {
    for (const std::string& text : {banner("array real general") + "3 1\n4\n0\n6\n",
                                    banner("array real general") + "1 3\n4\n0\n6\n", general("3 1 2\n3 1 6\n1 1 4\n"),
                                    std::string("%%MatrixMarket vector coordinate real general\n3 2\n1 4\n3 6\n")}) {
        const io::StoredMatrix b = io::find_vectors(world(), {plain(text), ""}, "/b", 3);
        EXPECT_EQ(b.dimensions, 1);
        EXPECT_EQ(all_rows(b), (Values{4, 0, 6}));
        const int row = world().rank() % 3;
        EXPECT_EQ(io::read_rows<float>(world(), b, row, 1)(0, 0), (Values{4, 0, 6})[row]);
    }
}

TEST_F(MatrixMarket, AMatrixIsNotItsOwnRightHandSide) {
    const std::string file = plain(general("1 1 1\n1 1 2\n"));
    EXPECT_THAT(refusal([&] { io::find_vectors(world(), {file, "/b"}, "/b", 1); }), HasSubstr("--rhs"));
}

TEST_F(MatrixMarket, CanonicalRowsAreSortedAndSummed) {
    CsrBlock<double> block{3, 4, 0, {0, 3, 3, 6}, {2, 0, 2, 2, 3, 2}, {1, 2, 3, 4, 5, 6}};
    io::make_canonical(block);
    EXPECT_EQ(block.offsets, (HostArray<Index>{0, 2, 2, 4}));
    EXPECT_EQ(block.columns, (HostArray<Index>{0, 2, 2, 3}));
    EXPECT_EQ(block.values, (HostArray<double>{2, 4, 10, 5}));
}

}  // namespace
}  // namespace krylith::test
