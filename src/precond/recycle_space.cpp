#include "precond/recycle_space.hpp"

#include "linalg/null_space_kernels.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"
#include "precond/recycle_space_kernels.hpp"

namespace krylith {
namespace {

/// M⁻¹ + sign W Cᴴ or, if it projects, M⁻¹ (I - C Cᴴ) + sign W Cᴴ.
struct Correction {
    double sign = 1;
    bool projects = false;
};

/// It costs a reduction, and two or three passes over as many vectors as W has.
template <Scalar S>
class Deflated final : public Operator<S> {
public:
    /// `vectors` holds the `count` columns of W, and then those of C unless they are the same.
    Deflated(Operator<S>& inverse, Vectors<S> vectors, int count, Correction correction)
        : Operator<S>(inverse.context(), inverse.range()),
          inverse_(inverse),
          vectors_(std::move(vectors)),
          w_(vectors_.part(0, count)),
          c_(vectors_.part(vectors_.block().columns - count, count)),
          correction_(correction),
          weights_(inverse.context().device(), count),
          rest_(inverse.context().device(), correction.projects ? c_.rows : 0) {}

    [[nodiscard]] bool capturable() const override { return inverse_.capturable(); }

    void apply(const S* x, S* y) override {
        Device& device = this->context().device();
        device.inner_products(c_, Block<S>{const_cast<S*>(x), c_.rows, 1, c_.stride}, weights_.data());
        this->context().collectives().sum(weights_.data(), c_.columns);
        if (correction_.projects) {
            rest_.copy_from(x);
            device.subtract_columns(c_, weights_.data(), rest_.data());
        }
        inverse_.apply(correction_.projects ? rest_.data() : x, y);
        device.run(w_.columns, Rescale<Wide<S>>{weights_.data(), weights_.data(), 0, -correction_.sign});
        device.subtract_columns(w_, weights_.data(), y);
    }

private:
    Operator<S>& inverse_;
    Vectors<S> vectors_;
    Block<S> w_;
    Block<S> c_;
    Correction correction_;
    Buffer<Wide<S>> weights_;
    Buffer<S> rest_;
};

template <Scalar S>
std::unique_ptr<Operator<S>> make_deflated(Operator<S>& inverse, Vectors<S> vectors, int count, Correction correction) {
    std::unique_ptr<Operator<S>> deflated;
    inverse.context().ranks().agree(
        [&] { deflated = std::make_unique<Deflated<S>>(inverse, std::move(vectors), count, correction); });
    return deflated;
}

/// The real part of vᴴB v. Overwrites `product`.
template <Scalar S>
double form(Operator<S>& b, Block<S> v, Block<S> product) {
    const Buffer<double> forms(b.context().device(), max_batch);
    b.apply_to_each(v, product, forms.data());
    return b.context().ranks().sum(forms.download(1).front());
}

}  // namespace

template <Scalar T>
bool RecycleSpace<T>::has_room_for(Index vectors) const {
    const Context& context = a_->context();
    return context.ranks().all(2 * vectors * a_->rows() * sizeof(T) < context.device().free_bytes());
}

template <Scalar T>
void RecycleSpace<T>::add(Index iteration, const T* x) {
    if (!iterations_.empty() && iterations_.back() >= iteration) return;
    const auto count = std::ssize(iterates_);
    if (count < most && has_room_for(count + 2)) {
        Buffer<T> room;
        a_->context().ranks().agree([&] { room = Buffer<T>(a_->context().device(), a_->rows()); });
        iterates_.push_back(std::move(room));
        iterations_.push_back(iteration);
    } else if (count > 1) {
        iterations_.push_back(iteration);
        const auto span = [&](Index i) { return iterations_[i + 1] - iterations_[i - 1]; };
        Index spare = 1;
        for (Index i = 2; i < count; ++i) spare = span(i) < span(spare) ? i : spare;
        iterations_.erase(iterations_.begin() + spare);
        std::rotate(iterates_.begin() + spare, iterates_.begin() + spare + 1, iterates_.end());
    } else {
        return;
    }
    iterates_.back().copy_from(x);
}

template <Scalar T>
void RecycleSpace<T>::copy_step(int index, T* to) const {
    Device& device = a_->context().device();
    device.copy(to, iterate(index + 1), a_->rows() * sizeof(T));
    device.run(a_->rows(), null_space::Subtract<T>{to, iterate(index), 1});
}

template <Scalar T>
void RecycleSpace<T>::copy_direction(int index, T* to) const {
    if (modes().columns == 0) return copy_step(index, to);
    a_->context().device().copy(to, modes_.column(index), a_->rows() * sizeof(T));
}

template <Scalar T>
void RecycleSpace<T>::forget_iterates() {
    iterations_.clear();
    iterates_.clear();
}

template <Scalar T>
Vectors<T> RecycleSpace<T>::take_directions() {
    const int kept = modes().columns;
    Vectors<T> all;
    a_->context().ranks().agree([&] { all = Vectors<T>(a_->context().device(), a_->rows(), kept + steps()); });
    for (int j = 0; j < kept; ++j) copy_direction(j, all.column(j));
    for (int j = 0; j < steps(); ++j) copy_step(j, all.column(kept + j));
    forget_iterates();
    keep({});
    return all;
}

template <Scalar T>
void RecycleSpace<T>::turn_to(Matrix<T>& a, const std::function<void(T*)>& convert) {
    a_ = &a;
    for (const Buffer<T>& iterate : iterates_) convert(iterate.data());
    for (int j = 0; j < modes().columns; ++j) convert(modes_.column(j));
}

// A correction for an indefinite matrix does more harm than good, unless few of its modes are of the other sign.
template <Scalar T>
template <Scalar S>
std::optional<typename RecycleSpace<T>::Energies> RecycleSpace<T>::energies(Operator<S>& inverse) const {
    Device& device = a_->context().device();
    const Index rows = a_->rows();
    Vectors<S> pair;
    Vectors<T> work;
    a_->context().ranks().agree([&] {
        pair = Vectors<S>(device, rows, 2);
        work = Vectors<T>(device, rows, 2);
    });
    Cell<double> size(device);
    Energies found;
    for (int j = 0; j < directions(); ++j) {
        copy_direction(j, work.column(0));
        const double energy = form<T>(*a_, work.part(0, 1), work.part(1, 1));
        if (j == 0) {
            size.set(std::abs(energy));
            device.run(rows, Normalise<T, S>{work.column(0), pair.column(0), size.data()});
            found.sign = std::copysign(1.0, form(inverse, pair.part(0, 1), pair.part(1, 1)));
        }
        if (!std::isfinite(energy) || found.sign * energy < 0) return {};
        found.sizes.push_back(std::abs(energy));
    }
    return found;
}

template <Scalar T>
template <Scalar S>
std::unique_ptr<Operator<S>> RecycleSpace<T>::deflate_definite(Operator<S>& inverse) const {
    Device& device = a_->context().device();
    const Index rows = a_->rows();
    if (directions() < 1 || !has_room_for(directions())) return nullptr;
    const std::optional<Energies> found = energies(inverse);
    if (!found) return nullptr;
    Vectors<S> w;
    Buffer<T> step;
    a_->context().ranks().agree([&] {
        w = Vectors<S>(device, rows, directions());
        step = Buffer<T>(device, rows);
    });
    const Buffer<double> sizes(device, found->sizes);
    for (int j = 0; j < directions(); ++j) {
        copy_direction(j, step.data());
        device.run(rows, Normalise<T, S>{step.data(), w.column(j), sizes.data() + j});
    }
    return make_deflated(inverse, std::move(w), directions(), {.sign = found->sign});
}

template <Scalar T>
template <Scalar S>
std::unique_ptr<Operator<S>> RecycleSpace<T>::deflate_symmetric(Operator<S>& inverse) const {
    const Context& context = a_->context();
    Device& device = context.device();
    const Index rows = a_->rows();
    if (directions() < 1 || !has_room_for(2 * directions()) || !energies(inverse)) return nullptr;
    Vectors<S> vectors;
    Vectors<T> work;
    context.ranks().agree([&] {
        vectors = Vectors<S>(device, rows, 2 * directions());
        work = Vectors<T>(device, rows, 2);
    });
    Cell<T> sum(device);
    for (int j = 0; j < directions(); ++j) {
        copy_direction(j, work.column(0));
        a_->apply(work.column(0), work.column(1));
        device.run(rows, BilinearForm<T>{work.column(0), work.column(1)}, sum.data());
        context.collectives().sum(sum.data());
        const T energy = sum.get();
        if (!is_finite(energy) || energy == T{0}) return nullptr;
        device.run(rows, SplitDyad<S>{work.column(0), vectors.column(j), vectors.column(directions() + j), energy});
    }
    return make_deflated(inverse, std::move(vectors), directions(), {});
}

// Gram-Schmidt twice on the products, and the same operations on the directions. One that adds nothing becomes zero.
template <Scalar T>
template <Scalar S>
std::unique_ptr<Operator<S>> RecycleSpace<T>::deflate_general(Operator<S>& inverse) const {
    const Context& context = a_->context();
    Device& device = context.device();
    const Index rows = a_->rows();
    if (directions() < 1 || !has_room_for(2 * directions())) return nullptr;
    Vectors<T> vectors;
    context.ranks().agree([&] { vectors = Vectors<T>(device, rows, 2 * directions()); });
    const Block<T> w = vectors.part(0, directions());
    const Block<T> products = vectors.part(directions(), directions());
    const Buffer<T> weights(device, directions());
    for (int j = 0; j < directions(); ++j) {
        copy_direction(j, w.column(j));
        a_->apply(w.column(j), products.column(j));
        const double whole = norm(context, products.column(j), rows);
        if (!std::isfinite(whole)) return nullptr;
        for (int pass = 0; pass < 2 && j > 0; ++pass) {
            device.inner_products(products.part(0, j), products.part(j, 1), weights.data());
            context.collectives().sum(weights.data(), j);
            for (const Block<T>& block : {w, products})
                device.subtract_columns(block.part(0, j), weights.data(), block.column(j));
        }
        const double left = norm(context, products.column(j), rows);
        const double factor = left > 1e-8 * whole ? 1 / left : 0;
        for (const Block<T>& block : {w, products})
            device.run(rows, Rescale<T>{block.column(j), block.column(j), 0, factor});
    }
    Vectors<S> stored;
    if constexpr (is_single<S>) {
        context.ranks().agree([&] { stored = Vectors<S>(device, rows, 2 * directions()); });
        for (int j = 0; j < 2 * directions(); ++j) device.run(rows, Convert<T, S>{vectors.column(j), stored.column(j)});
    } else {
        stored = std::move(vectors);
    }
    return make_deflated(inverse, std::move(stored), directions(), {.projects = true});
}

template <Scalar T>
template <Scalar S>
std::unique_ptr<Operator<S>> RecycleSpace<T>::deflate(Operator<S>& inverse, MethodType::Needs needs) const {
    if (needs == MethodType::Needs::hermitian) return deflate_definite(inverse);
    if (needs == MethodType::Needs::symmetric) return deflate_symmetric(inverse);
    return deflate_general(inverse);
}

#define INSTANTIATE(T) template class RecycleSpace<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#define INSTANTIATE_DEFLATE(S) \
    template std::unique_ptr<Operator<S>> RecycleSpace<Wide<S>>::deflate(Operator<S>&, MethodType::Needs) const;
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE_DEFLATE)

}  // namespace krylith
