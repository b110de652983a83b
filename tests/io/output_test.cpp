#include "io/output.hpp"

#include <sys/resource.h>

#include <csignal>

#include "io/fixtures.hpp"
#include "models/grid_problems.hpp"
#include "partition/row_partition.hpp"

namespace krylith::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Names = std::vector<std::string>;

template <class T>
T entry(Index row, Index column) {
    return from_parts<T>(static_cast<double>(row), static_cast<double>(column)) + T(static_cast<Real<T>>(column) / 8);
}

template <class T>
DenseBlock<T> numbered_rows(Index rows, Index columns) {
    const RowPartition even = RowPartition::even(rows, world().size());
    DenseBlock<T> block{rows, even.first(world().rank()), even.count(world().rank()), columns, {}};
    for (Index column = 0; column < columns; ++column) {
        for (Index row = 0; row < block.rows; ++row) block.values.push_back(entry<T>(block.first_row + row, column));
    }
    return block;
}

/// Makes writes beyond a size fail, as they do on a full disk.
class FileSizeLimit {
public:
    explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
        getrlimit(RLIMIT_FSIZE, &before_);
        const rlimit limit{bytes, before_.rlim_max};
        setrlimit(RLIMIT_FSIZE, &limit);
    }
    ~FileSizeLimit() {
        setrlimit(RLIMIT_FSIZE, &before_);
        std::signal(SIGXFSZ, handler_);
    }

private:
    void (*handler_)(int);
    rlimit before_{};
};

class Output : public testing::Test {
protected:
    template <class T>
    void expect_round_trip(Index rows, Index columns, int dimensions) {
        const DenseBlock<T> block = numbered_rows<T>(rows, columns);
        io::OutputFile output(world(), path, {});
        output.write_rows("/x", block, dimensions);
        output.commit();
        const io::StoredMatrix stored = io::find_vectors(world(), {path, ""}, "/x", rows);
        EXPECT_EQ(stored.dimensions, dimensions);
        EXPECT_EQ(stored.complex, is_complex<T>);
        EXPECT_EQ(stored.single_precision, is_single<T>);
        EXPECT_TRUE(io::read_rows<T>(world(), stored, block.first_row, block.rows).values == block.values);
    }
    static std::string refusal_of(const std::string& name, const Names& inputs = {}) {
        return refusal([&] { const io::OutputFile output(world(), name, inputs); });
    }

    Scratch scratch;
    std::string path = scratch.path("out.h5");
};

TEST_F(Output, RowsComeBackAsWritten) {
    expect_round_trip<double>(2, 1, 1);
    expect_round_trip<ComplexDouble>(7, 1, 2);
    expect_round_trip<ComplexFloat>(70, 37, 2);
    expect_round_trip<float>(1'500'000, 3, 2);  // in several pieces
}

TEST_F(Output, SparseAndSmallArraysComeBackAsWritten) {
    for (const Index n : {1, 3}) {
        const CsrBlock<double> a = model_matrix(world(), "convection", n);
        const std::vector<Index> counts{1, 2, 3, 4, 5, world().rank() + 6};
        io::OutputFile output(world(), path, {});
        output.write_sparse("/model/A", a);
        output.write_small<Index>("counts", counts, {2, 3});
        output.write_small<double>("history", {}, {0});
        output.commit();
        EXPECT_EQ(whole(load(path + ":/model/A")), whole(a));
        EXPECT_EQ(whole(load(path + ":/counts")), (std::vector<double>{1, 2, 3, 4, 5, 6}));
        EXPECT_EQ(io::find_matrix(world(), {path, "/history"}).rows, 0);
    }
}

TEST_F(Output, ColumnsPastThirtyTwoBitsSurvive) {
    constexpr Index far = Index{5} << 32U;
    io::OutputFile output(world(), path, {});
    output.write_sparse("A", CsrBlock<double>{world().size(), far + 1, world().rank(), {0, 1}, {far}, {1}});
    output.commit();
    EXPECT_EQ(load(path).columns, HostArray<Index>{far});
}

TEST_F(Output, NothingChangesBeforeTheCommit) {
    scratch.write("out.h5", "earlier");
    {
        io::OutputFile output(world(), path, {});
        EXPECT_EQ(scratch.names(), Names{"out.h5"});
        output.write_rows("x", numbered_rows<double>(9, 1), 1);
    }
    EXPECT_EQ(scratch.names(), Names{"out.h5"});
    EXPECT_EQ(scratch.read("out.h5"), "earlier");
}

TEST_F(Output, AFullDiskLeavesTheEarlierFileWhole) {
    scratch.write("out.h5", "earlier");
    try {
        io::OutputFile output(world(), path, {});
        output.write_rows("first", numbered_rows<double>(9, 1), 1);
        const FileSizeLimit limit(100'000);
        output.write_rows("x", numbered_rows<double>(50'000, 1), 1);
        output.commit();
        ADD_FAILURE() << "nothing was thrown";
    } catch (const MachineError& error) {
        EXPECT_TRUE(error.on_every_rank());
        EXPECT_THAT(error.what(), HasSubstr("cannot write " + path));
    }
    EXPECT_EQ(scratch.names(), Names{"out.h5"});
    EXPECT_EQ(scratch.read("out.h5"), "earlier");
}

TEST_F(Output, PathsThatCannotBeWrittenAreRefusedAtOnce) {
    EXPECT_THAT(refusal_of(scratch.path("missing/out.h5")), HasSubstr("there is no folder"));
    EXPECT_THAT(refusal_of(scratch.path(".")), HasSubstr("is a folder"));
    EXPECT_THAT(refusal_of("/dev/null"), HasSubstr("device"));
    EXPECT_THAT(refusal_of(""), HasSubstr("empty"));
}

TEST_F(Output, AnInputIsRefusedUnderAnyOfItsNames) {
    const std::string input = scratch.write("in.h5", "input");
    on_first_rank([&] {
        fs::create_symlink("in.h5", scratch.path("soft"));
        fs::create_hard_link(input, scratch.path("hard"));
    });
    for (const char* name : {"in.h5", "./in.h5", "soft", "hard"}) {
        EXPECT_THAT(refusal_of(scratch.path(name), {input}), HasSubstr("also uses")) << name;
    }
    EXPECT_THAT(refusal_of(scratch.path("./new"), {scratch.path("new")}), HasSubstr("also uses"));
}

TEST_F(Output, TextReplacesTheFileBehindALinkAndKeepsItsPermissions) {
    const std::string report = scratch.write("report", "earlier");
    const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
    on_first_rank([&] {
        fs::permissions(report, private_file);
        fs::create_symlink("report", scratch.path("link"));
    });
    io::TextOutput(world(), scratch.path("link"), {}).commit("rank " + std::to_string(world().rank()));
    EXPECT_EQ(scratch.read("report"), "rank 0");
    EXPECT_TRUE(fs::is_symlink(scratch.path("link")));
    EXPECT_EQ(fs::status(report).permissions(), private_file);
}

TEST_F(Output, TextGoesIntoAStreamWithoutReplacingIt) {
    std::FILE* log = std::tmpfile();
    std::fputs("before, ", log);
    io::TextOutput(world(), "/dev/fd/" + std::to_string(fileno(log)), {}).commit("report");
    std::string text(20, '\0');
    std::rewind(log);
    text.resize(std::fread(text.data(), 1, text.size(), log));
    std::fclose(log);
    EXPECT_EQ(text, world().rank() == 0 ? "before, report" : "before, ");
}

}  // namespace
}  // namespace krylith::test
