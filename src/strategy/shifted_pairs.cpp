// Brings a pencil and a shift into the form that the shifted inverse takes: sparse if it is to be factored, and complex
// if the shift is.
#include "core/errors.hpp"
#include "linalg/vector_kernels.hpp"
#include "strategy/eigen_outcome.hpp"
#include "strategy/krylov_pairs.hpp"
#include "strategy/pencil_inverse.hpp"
#include "strategy/pencil_kernels.hpp"
#include "strategy/sparse_copy.hpp"
#include "strategy/transformed_pairs.hpp"

namespace krylith {
namespace {

/// On a copy whose user's units and rows are the pencil's own. The vectors stay in the copy's scalar type.
template <Scalar T, Scalar C>
Eigenpairs<C> pairs_of_copy(const Pencil<T>& pencil, const Pencil<C>& copy, Settings settings,
                            const EigenRequest<T>& request) {
    const Workers workers(pencil.context());
    const Index rows = pencil.a().rows();
    const Vectors<T> given = uploaded_start(pencil, request);
    const auto start = workers.zeros<C>(rows * request.start.count);
    for (int j = 0; j < request.start.count; ++j) {
        workers.device().run(
            rows * (is_complex<T> ? 2 : 1),
            pencil::CopyParts{reinterpret_cast<const double*>(given.column(j)), 1,
                              reinterpret_cast<double*>(start.data() + j * rows), std::is_same_v<T, C> ? 1 : 2});
    }
    settings.atol = std::ldexp(settings.atol, -pencil.exponent());
    const auto shift =
        request.shift ? std::optional(times_power_of_two(*request.shift, -pencil.exponent())) : std::nullopt;
    Eigenpairs<C> pairs = pairs_near_shift<C>(
        copy, settings,
        {request.count, request.which, shift, {start.data(), request.start.count}, {}, request.observer, request.stop});

    EigenReport& report = pairs.report;
    pencil.system().describe(report);
    const Hints<T>& hints = request.hints;
    if (report.preconditioner != "lu" &&
        (hints.near_null.count > 0 || hints.fields.count > 0 || !hints.mesh.coordinates.empty()))
        report.notes.emplace_back("the hints did not serve, since the inner solves were with a copy of the matrix");
    const double length = copy.hermitian() ? std::exp2(0.5 * pencil.mass_exponent()) : 1;
    for (int j = 0; j < pairs.vectors.block().columns; ++j)
        workers.device().run(rows, Rescale<C>{pairs.vectors.column(j), pairs.vectors.column(j), 0, 1 / length});
    for (double& residual : report.residuals) residual = std::ldexp(residual / length, pencil.a_exponent());
    for (const auto value : std::exchange(report.values, {}))
        add_value(report, {value.real(), value.imag()}, pencil.exponent());
    if (report.shift)
        report.shift = {std::ldexp(report.shift->real(), pencil.exponent()),
                        std::ldexp(report.shift->imag(), pencil.exponent())};
    return pairs;
}

Eigenpairs<double> in_parts(const Workers& workers, Eigenpairs<ComplexDouble> whole) {
    const Block<ComplexDouble> x = whole.vectors.block();
    Eigenpairs<double> pairs{std::move(whole.report), whole.restarts, workers.vectors<double>(x.rows, x.columns),
                             workers.vectors<double>(x.rows, x.columns)};
    for (int j = 0; j < x.columns; ++j) {
        const auto* parts = reinterpret_cast<const double*>(x.column(j));
        workers.device().run(x.rows, pencil::CopyParts{parts, 2, pairs.vectors.column(j), 1});
        workers.device().run(x.rows, pencil::CopyParts{parts + 1, 2, pairs.imaginary_parts.column(j), 1});
    }
    return pairs;
}

}  // namespace

template <Scalar T>
Eigenpairs<T> pairs_near_shift(const Pencil<T>& pencil, const Settings& settings, const EigenRequest<T>& request) {
    if (request.shift && request.which == Which::smallest_magnitude) {
        refuse(
            "with --shift, --which ranks 1 / (eigenvalue - shift), so smallest-magnitude would be the furthest; leave "
            "--which out for the nearest");
    }
    if (request.shift && !pencil.is_sparse() && allows_factors(settings) && may_copy(&pencil.a()) &&
        may_copy(pencil.mass())) {
        Pencil<T> copy{System<T>(sparse_copy(pencil.a()))};
        if (pencil.mass() != nullptr) copy.set_mass(sparse_copy(*pencil.mass()));
        return pairs_of_copy(pencil, copy, settings, request);
    }
    if constexpr (!is_complex<T>) {
        if (request.shift && request.shift->im != 0 && !pencil.hermitian())
            return in_parts(Workers(pencil.context()), pairs_of_copy(pencil, pencil.as_complex(), settings, request));
    }
    return pairs_by_transform(pencil, settings, request);
}

#define INSTANTIATE(T) \
    template Eigenpairs<T> pairs_near_shift(const Pencil<T>&, const Settings&, const EigenRequest<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
