#include "linalg/csr/csr_algebra.hpp"

#include <algorithm>
#include <tuple>

#include "support/systems.hpp"

namespace krylith::test {
namespace {

struct HostRows {
    std::vector<Index> offsets{0};
    std::vector<LocalIndex> columns;
    std::vector<double> values;

    void add(Index column) {
        columns.push_back(static_cast<LocalIndex>(column));
        values.push_back(static_cast<double>(values.size()));
    }
    void end_row() { offsets.push_back(std::ssize(columns)); }

    [[nodiscard]] LocalCsr<double> on_device() const {
        Device& device = context().device();
        return {{device, offsets}, {device, columns}, {device, values}};
    }
};

/// Some rows are empty. The others are in no order, and may repeat a column.
HostRows scattered_rows(Index rows, Index columns, Index longest) {
    HostRows a;
    for (Index i = 0; i < rows; ++i) {
        for (Index k = 0; k < static_cast<Index>(scramble(i) % (longest + 1)); ++k)
            a.add(static_cast<Index>(scramble(i * longest + k) % columns));
        a.end_row();
    }
    return a;
}

TEST(CsrAlgebra, ATransposeKeepsTheOrderOfTheEntriesInColumnsOfAnyLength) {
    for (const auto& [rows, columns, longest] :
         {std::tuple{300, 2000, 5}, {3000, 300, 9}, {500, 60, 90}, {4000, 5, 8}}) {
        const HostRows a = scattered_rows(rows, columns, longest);
        const Index first = 1;
        const Index count = columns - 2;
        std::vector<std::tuple<Index, LocalIndex, double>> wanted;
        for (LocalIndex i = 0; i < rows; ++i) {
            for (Index k = a.offsets[i]; k < a.offsets[i + 1]; ++k) {
                if (a.columns[k] >= first && a.columns[k] < first + count)
                    wanted.emplace_back(a.columns[k] - first, i, a.values[k]);
            }
        }
        std::ranges::sort(wanted);

        const LocalCsr<double> made = transpose(context().device(), a.on_device(), first, count, false);
        const HostRows t{made.offsets.download(), made.columns.download(), made.values.download()};
        decltype(wanted) found;
        for (Index j = 0; j < count; ++j) {
            for (Index k = t.offsets[j]; k < t.offsets[j + 1]; ++k) found.emplace_back(j, t.columns[k], t.values[k]);
        }
        EXPECT_EQ(found, wanted) << columns << " columns";
    }
}

TEST(CsrAlgebra, ASingleRepeatIsFoundAndSummedInAnyRow) {
    constexpr Index rows = 70;
    for (Index repeating = 0; repeating < rows; repeating += 3) {
        HostRows a;
        for (Index i = 0; i < rows; ++i) {
            const Index length = i % 3 == 0 ? 2 + i : i % 3 - 1;
            for (Index k = 0; k < length; ++k) a.add(i == repeating && k == length - 1 ? k - 1 : k);
            a.end_row();
        }
        const Localised<double> made = with_local_columns(context().device(), a.on_device(), {0, 100, 100});
        EXPECT_EQ(made.csr.values.size(), std::ssize(a.values) - 1) << "row " << repeating;
    }
}

}  // namespace
}  // namespace krylith::test
