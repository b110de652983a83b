#pragma once

#include "device/buffer.hpp"
#include "eigen/schur_form.hpp"
#include "linalg/operator.hpp"

namespace krylith {

/// A decomposition S V[:, :order] = V H for an operator that is dear, such as a solve. It grows step by step, and the
/// `width` columns past the order share each application (Ruhe, 1979). The columns are orthonormal under xᴴB y, where B
/// may be singular. All is collective, and waits.
template <Scalar T>
class BandArnoldi {
public:
    /// A null `b` is the identity. The order stays within `size`, and the width within `most_width`.
    BandArnoldi(Operator<T>& op, Operator<T>* b, int size, int most_width, std::uint64_t seed);

    [[nodiscard]] int order() const { return order_; }
    /// Zero once the columns span all that B can see.
    [[nodiscard]] int width() const { return width_; }
    [[nodiscard]] bool is_full() const { return order_ + width_ > size_; }
    [[nodiscard]] Block<T> vectors() const { return v_.part(0, order_); }
    /// In host memory: `order` columns, and `width` more rows.
    [[nodiscard]] Block<T> projection() { return {h_.data(), order_ + width_, order_, room_}; }
    /// Whether some xᴴB x was negative.
    [[nodiscard]] bool is_indefinite() const { return indefinite_; }

    /// Makes room for a larger order.
    void enlarge(int size);

    /// Widens the band by `count` columns: those of `start`, and then random ones. If it `purifies` them, they pass
    /// through the operator first, and it gives the length that the last then had.
    double widen(int count, bool purifies, Block<T> start = {});
    /// One application. Where the space closes, random columns keep up the width. Gives the last new length.
    double step();

    /// Keeps the first Schur vectors of `form`, which is that of the projection. `spare` has room for them.
    void truncate(const SchurForm<T>& form, int kept, Block<T> spare);
    /// Takes the first `order` columns as invariant, and drops the band.
    void lock();

    /// x = V[:, :order] weights
    void combine(std::span<const T> weights, Block<T> x);
    /// Makes the column of x orthonormal to those before it, and adds what it took away to `coefficients`, unless they
    /// are null. Gives the length that was left, or zero if that was only rounding.
    double orthonormalise(Block<T> x, int column, T* coefficients = nullptr);

private:
    [[nodiscard]] int columns() const { return order_ + width_; }
    void copy(const T* from, T* to) { device_.copy(to, from, op_.rows() * sizeof(T)); }

    Operator<T>& op_;
    Operator<T>* b_;
    Device& device_;
    int size_ = 0;
    int room_ = 0;  ///< columns
    std::uint64_t seed_;
    Vectors<T> v_;
    Vectors<T> images_;
    Vectors<T> weighted_;  ///< B x
    Buffer<T> small_;
    std::vector<T> h_;
    int order_ = 0;
    int width_ = 0;
    bool indefinite_ = false;
};

}  // namespace krylith
