#include "strategy/spectral_transform.hpp"

#include "core/errors.hpp"
#include "linalg/vector_kernels.hpp"
#include "linalg/vectors.hpp"
#include "strategy/krylov_pairs.hpp"
#include "strategy/pencil_kernels.hpp"
#include "strategy/transform_kernels.hpp"

namespace krylith {
namespace {

/// What an inner solve is likely to cost, in steps with Jacobi. No iteration is sure to solve an indefinite system.
constexpr double steps_if_definite = 500;
constexpr double steps_if_indefinite = 50'000;

template <Scalar T>
class Mapping final : public Operator<T> {
public:
    Mapping(const Operator<T>& like, std::function<void(const T*, T*)> map)
        : Operator<T>(like.context(), like.range()), map_(std::move(map)) {}

    [[nodiscard]] bool capturable() const override { return false; }
    void apply(const T* x, T* y) override { map_(x, y); }

private:
    std::function<void(const T*, T*)> map_;
};

}  // namespace

template <Scalar T>
SpectralTransform<T>::SpectralTransform(const Pencil<T>& pencil, const Settings& settings,
                                        const EigenRequest<T>& request)
    : Operator<T>(pencil.context(), pencil.a().range()), pencil_(pencil), settings_(settings), request_(request) {}

template <Scalar T>
bool SpectralTransform<T>::place_pole(T pole) {
    const Stopwatch watch;
    pole_ = pole;
    const bool positive = pencil_.structure().positive_diagonals == this->range().global;
    invert(pencil_.shifted(pole), 1, magnitude(pole), positive && real(pole) <= 0);
    seconds_ += watch.seconds();
    return !inverse_->is_singular();
}

template <Scalar T>
void SpectralTransform<T>::invert_mass() {
    const Stopwatch watch;
    const Context& context = this->context();
    const Index rows = this->rows();
    const Vectors<T> probe = Workers(context).vectors<T>(rows, 2);
    context.device().run(rows, FillWithNoise<T>{probe.column(0), this->range().first, 1});
    clear_massless(probe.part(0, 1));
    pencil_.a().apply(probe.column(0), probe.column(1));
    weigh(probe.column(1), probe.column(0), false, 0);
    context.device().run(rows, pencil::AddMultiple<T>{probe.column(1), T{-1}, probe.column(0), probe.column(0)});
    const bool has_constraints = norm(context, probe.column(0), rows) > 0;
    if (!has_constraints) invert(pencil_.mass_system(), 0, 1, pencil_.mass_kind() <= Pencil<T>::Mass::semidefinite);
    if (has_constraints || inverse_->is_singular()) {
        refuse(
            "the mass matrix is singular, so some eigenvalues are infinite, and hide those of {}; ask for the ones "
            "nearest a --shift",
            word_of(request_.which));
    }
    seconds_ += watch.seconds();
}

template <Scalar T>
void SpectralTransform<T>::invert(typename Pencil<T>::Shifted matrices, double of_a, double of_m,
                                  bool likely_definite) {
    std::unique_ptr<PencilInverse<T>> earlier = std::move(inverse_);
    if (earlier && earlier->take(matrices, of_a, of_m)) {
        inverse_ = std::move(earlier);
        return;
    }
    earlier.reset();
    const double steps = (30 + 3 * request_.count) * (likely_definite ? steps_if_definite : steps_if_indefinite);
    inverse_ = factored_inverse(pencil_, settings_, matrices, of_a, of_m, likely_definite, steps, request_.stop);
    if (!inverse_) inverse_ = iterative_inverse(settings_, request_, std::move(matrices));
}

template <Scalar T>
double SpectralTransform<T>::growth() {
    const Context& context = this->context();
    const Vectors<T> x = Workers(context).vectors<T>(this->rows(), 3);
    context.device().run(this->rows(), FillWithNoise<T>{x.column(0), this->range().first, 1});
    for (const int j : {0, 1}) apply(x.column(j), x.column(j + 1));
    return norm(context, x.column(2), this->rows()) / norm(context, x.column(1), this->rows());
}

template <Scalar T>
void SpectralTransform<T>::weigh(const T* x, T* y, bool weighs, double of_a) const {
    const PairCheck<T>& check = pencil_.check();
    this->context().device().run(this->rows(),
                                 transform::WeighByMass<T>{check.a_sizes(), check.m_sizes(), weighs, of_a, x, y});
}

template <Scalar T>
Operator<T>* SpectralTransform<T>::inner_product(bool hermitian) {
    if (hermitian || pencil_.mass() == nullptr) return pencil_.mass();
    const double of_a = pole_ ? 1 / pencil_.check().typical_value() : 0;
    if (!weights_)
        weights_ = std::make_unique<Mapping<T>>(*this, [=, this](const T* x, T* y) { weigh(x, y, true, of_a); });
    return weights_.get();
}

template <Scalar T>
void SpectralTransform<T>::clear_massless(Block<T> x) {
    for (int j = 0; j < x.columns && !pole_; ++j) weigh(x.column(j), x.column(j), false, 0);
}

template <Scalar T>
void SpectralTransform<T>::apply(const T* x, T* y) {
    const Index stride = Vectors<T>::stride_for(this->rows());
    apply_to_each({const_cast<T*>(x), this->rows(), 1, stride}, {y, this->rows(), 1, stride}, nullptr);
}

template <Scalar T>
void SpectralTransform<T>::apply_to_each(Block<T> x, Block<T> y, double* forms) {
    pole_ ? pencil_.check().apply_m(x, y) : pencil_.check().apply_a(x, y);
    clear_massless(y);
    inverse_->solve(y, false);
    this->pair_each(x, y, forms);
}

template <Scalar T>
std::unique_ptr<Operator<T>> SpectralTransform<T>::adjoint() const {
    const Matrix<T>* factor = pole_ ? pencil_.mass() : &pencil_.a();
    const std::shared_ptr<Operator<T>> product = factor != nullptr ? factor->adjoint() : nullptr;
    if (!inverse_->is_direct() || (factor != nullptr && !product)) return nullptr;
    const auto between = std::make_shared<Vectors<T>>(Workers(this->context()).vectors<T>(this->rows(), 1));
    return std::make_unique<Mapping<T>>(*this, [=, this](const T* x, T* y) {
        Device& device = this->context().device();
        T* solved = between->column(0);
        pole_ ? device.copy(solved, x, this->rows() * sizeof(T)) : weigh(x, solved, false, 0);
        inverse_->solve(between->block(), true);
        product ? product->apply(solved, y) : device.copy(y, solved, this->rows() * sizeof(T));
    });
}

template <Scalar T>
std::optional<Index> count_below(const Pencil<T>& pencil, const Settings& settings, double sigma,
                                 const std::function<bool()>& stop) {
    if (!allows_factors(settings)) return {};
    typename Pencil<T>::Shifted matrices = pencil.shifted(sigma);
    try {
        const auto inverse = factored_inverse(pencil, settings, matrices, 1, std::fabs(sigma), false, HUGE_VAL, stop);
        return inverse ? inverse->negative_eigenvalues() : std::nullopt;
    } catch (const Interrupted&) {
        return {};
    }
}

#define INSTANTIATE(T)                   \
    template class SpectralTransform<T>; \
    template std::optional<Index> count_below(const Pencil<T>&, const Settings&, double, const std::function<bool()>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
