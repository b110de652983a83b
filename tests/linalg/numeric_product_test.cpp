#include "linalg/sell/numeric_product.hpp"

#include <map>

#include "support/systems.hpp"

namespace krylith::test {
namespace {

template <class T>
using SparseRows = std::vector<std::map<LocalIndex, T>>;

/// About `length` entries in each row, near the diagonal. Some rows are empty, and one has a tenth of all columns.
template <class T>
SparseRows<T> random_rows(LocalIndex size, int length, std::uint64_t pattern, std::uint64_t seed) {
    SparseRows<T> rows(size);
    const std::vector<T> values = random_vector<T>(size, seed);
    for (LocalIndex i = 0; i < size; ++i) {
        const int count = i % 41 == 3 ? 0 : i == 70 ? size / 10 : length / 2 + i % length;
        for (int k = 0; k < count; ++k) {
            const auto step = static_cast<LocalIndex>(scramble(pattern + scramble(i) + k) % (3 * count));
            rows[i][(i + step) % size] = values[(i + 7 * k) % size];
        }
    }
    return rows;
}

template <class T>
SparseRows<T> product_of(const SparseRows<T>& left, const SparseRows<T>& right) {
    SparseRows<T> product(left.size());
    for (std::size_t i = 0; i < left.size(); ++i) {
        for (const auto& [k, factor] : left[i]) {
            for (const auto& [j, value] : right[k]) product[i].try_emplace(j, 0).first->second += factor * value;
        }
    }
    return product;
}

template <class T>
LocalCsr<T> uploaded(const SparseRows<T>& rows) {
    std::vector<Index> offsets{0};
    std::vector<LocalIndex> columns;
    std::vector<T> values;
    for (const auto& row : rows) {
        for (const auto& [column, value] : row) {
            columns.push_back(column);
            values.push_back(value);
        }
        offsets.push_back(std::ssize(columns));
    }
    Device& device = context().device();
    return {{device, offsets}, {device, columns}, {device, values}, static_cast<LocalIndex>(rows.size())};
}

/// The largest of any entry. It is infinite if the patterns differ.
template <class T>
double difference(const LocalCsr<T>& csr, SparseRows<T> expected) {
    const std::vector<Index> offsets = csr.offsets.download();
    const std::vector<LocalIndex> columns = csr.columns.download();
    const std::vector<T> values = csr.values.download();
    double largest = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
        for (Index k = offsets[i]; k < offsets[i + 1] && columns[k] >= 0; ++k) {
            const auto entry = expected[i].extract(columns[k]);
            largest = std::max(largest, entry ? magnitude(entry.mapped() - values[k]) : HUGE_VAL);
        }
        if (!expected[i].empty()) return HUGE_VAL;
    }
    return largest;
}

template <class T>
class NumericProduct : public testing::Test {};
TYPED_TEST_SUITE(NumericProduct, WideScalars);

TYPED_TEST(NumericProduct, GivesThePlainProductForRowsOfAnyLength) {
    using T = TypeParam;
    Device& device = context().device();
    for (const auto& [size, left_length, right_length] : {std::array{6001, 3, 2}, {301, 20, 9}, {201, 4, 60}}) {
        const auto rows = [&, n = size](int length, int pattern, int seed) {
            return random_rows<T>(n, length, pattern, seed);
        };
        const SellMatrix<T> earlier(device, uploaded(product_of(rows(left_length, 1, 1), rows(right_length, 2, 2))));
        const SellMatrix<T> left(device, uploaded(rows(left_length, 1, 3)));
        const LocalCsr<T> right = uploaded(rows(right_length, 2, 4));
        const SparseRows<T> expected = product_of(rows(left_length, 1, 3), rows(right_length, 2, 4));

        Buffer<Index> offsets;
        EXPECT_LE(difference(multiply_again(device, LeftFactor<T>::of(left), right, offsets), expected), 1e-12);
        std::optional<Buffer<T>> values =
            multiply_into(device, LeftFactor<T>::of(left), right, earlier.pattern(), nullptr);
        ASSERT_TRUE(values);
        EXPECT_LE(difference(SellMatrix<T>(earlier, std::move(*values)).to_csr(), expected), 1e-12);
        const SellMatrix<Narrow<T>> narrow(left, nullptr, false);
        EXPECT_LE(difference(multiply_again(device, LeftFactor<T>::of(narrow), right, offsets), expected), 1e-5);
    }
}

TYPED_TEST(NumericProduct, TakesHalfOfAHermitianMatrix) {
    using T = TypeParam;
    Device& device = context().device();
    const auto adjoint = [](const SparseRows<T>& rows, SparseRows<T> sum) {
        for (LocalIndex i = 0; i < std::ssize(rows); ++i) {
            for (const auto& [j, value] : rows[i]) sum[j].try_emplace(i, 0).first->second += conjugate(value);
        }
        return sum;
    };
    const SparseRows<T> p = random_rows<T>(901, 3, 1, 1);
    const SparseRows<T> r = adjoint(p, SparseRows<T>(901));
    const SparseRows<T> a = adjoint(random_rows<T>(901, 4, 2, 2), random_rows<T>(901, 4, 2, 2));
    const SparseRows<T> expected = product_of(r, product_of(a, p));
    const SellMatrix<T> earlier(device, uploaded(expected));
    std::optional<Buffer<T>> values =
        multiply_hermitian(device, LeftFactor<T>::of(SellMatrix<T>(device, uploaded(r))),
                           LeftFactor<T>::of(SellMatrix<T>(device, uploaded(a))), uploaded(p),
                           uploaded(product_of(a, p)).offsets, earlier.pattern());
    ASSERT_TRUE(values);
    EXPECT_LE(difference(SellMatrix<T>(earlier, std::move(*values)).to_csr(), expected), 1e-12);
}

TEST(NumericProducts, NoticeEntriesThatTheEarlierOneLacked) {
    Device& device = context().device();
    const auto thin = random_rows<double>(500, 2, 1, 1);
    const auto thick = random_rows<double>(500, 6, 1, 1);
    const SellMatrix<double> left(device, uploaded(thin));
    const auto factor = LeftFactor<double>::of(left);
    const SellMatrix<double> earlier(device, uploaded(product_of(thin, thin)));
    EXPECT_FALSE(multiply_into(device, factor, uploaded(thick), earlier.pattern(), nullptr));

    Buffer<Index> offsets;
    for (const auto& right : {thin, thick, thin})
        EXPECT_LE(difference(multiply_again(device, factor, uploaded(right), offsets), product_of(thin, right)), 1e-12);
}

}  // namespace
}  // namespace krylith::test
