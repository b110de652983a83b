#include "strategy/pencil.hpp"

#include "core/errors.hpp"
#include "linalg/distributed/make_rows.hpp"
#include "linalg/sparse/row_norms.hpp"
#include "solve/caller_kernels.hpp"
#include "strategy/boundary_rows.hpp"
#include "strategy/pencil_kernels.hpp"
#include "strategy/sparse_copy.hpp"

namespace krylith {
namespace {

template <class T>
const SparseMatrix<T>* as_sparse(const Matrix<T>* matrix) {
    return dynamic_cast<const SparseMatrix<T>*>(matrix);
}

template <class T>
bool has_diagonal(const Matrix<T>* matrix) {
    const auto* callback = dynamic_cast<const CallbackMatrix<T>*>(matrix);
    return callback == nullptr || callback->has_diagonal();
}

/// A matrix without entries. `diagonal` may be null.
template <Scalar T>
std::shared_ptr<Matrix<T>> from_products(const Context& context, Index rows, const T* diagonal, bool hermitian,
                                         std::function<void(const T*, T*)> apply) {
    using Public = PublicScalar<T>;
    const auto call = [apply = std::move(apply)](std::span<const Public> x, std::span<Public> y, CudaStream) {
        apply(reinterpret_cast<const T*>(x.data()), reinterpret_cast<T*>(y.data()));
    };
    const std::span known(reinterpret_cast<const Public*>(diagonal), diagonal != nullptr ? rows : 0);
    return std::make_shared<CallbackMatrix<T>>(
        context, LinearOperator<Public>{rows, call, hermitian ? Symmetry::hermitian : Symmetry::unknown, known},
        "the operator");
}

template <Scalar T>
std::shared_ptr<Buffer<T>> shared_vector(const Context& context, Index rows) {
    return std::make_shared<Buffer<T>>(Workers(context).allocate<T>(rows));
}

template <Scalar T>
DistributedCsr<T> unit_rows(const Context& context, Index rows, const double* unless_filled) {
    const Workers workers(context);
    const RowPartition partition = workers.partition(rows);
    return make_rows<T>(workers, partition, partition,
                        pencil::UnitRows<T>{workers.own(partition).first, unless_filled});
}

/// With its stored values for the user's.
std::shared_ptr<Matrix<ComplexDouble>> complex_copy(Matrix<double>& real) {
    const Workers workers(real.context());
    Device& device = workers.device();
    const auto widened = [&](const double* from, Index count) {
        auto to = workers.zeros<ComplexDouble>(count);
        device.run(count, pencil::CopyParts{from, 1, reinterpret_cast<double*>(to.data()), 2});
        return to;
    };
    if (const auto* sparse = as_sparse(&real)) {
        DistributedCsr<double> a = DistributedCsr<double>::of(*sparse);
        LocalCsr<ComplexDouble> rows{std::move(a.local.offsets), std::move(a.local.columns),
                                     widened(a.local.values.data(), a.local.values.size()), a.local.owned_columns,
                                     a.local.ghost_count};
        return DistributedCsr<ComplexDouble>{workers, a.row_partition, a.columns, std::move(rows)}.to_matrix();
    }
    const auto parts = std::make_shared<Vectors<double>>(workers.vectors<double>(real.rows(), 2));
    const Buffer<ComplexDouble> diagonal = widened(real.diagonal().data(), real.rows());
    const auto apply = [&real, &device, parts](const ComplexDouble* x, ComplexDouble* y) {
        for (const int part : {0, 1}) {
            device.run(real.rows(),
                       pencil::CopyParts{reinterpret_cast<const double*>(x) + part, 2, parts->column(0), 1});
            real.apply(parts->column(0), parts->column(1));
            device.run(real.rows(), pencil::CopyParts{parts->column(1), 1, reinterpret_cast<double*>(y) + part, 2});
        }
    };
    return from_products<ComplexDouble>(real.context(), real.rows(), has_diagonal(&real) ? diagonal.data() : nullptr,
                                        false, apply);
}

void require_mass_rows(const Communicator& ranks, Index given, Index rows) {
    const Index all_given = ranks.sum(given);
    const Index all_rows = ranks.sum(rows);
    if (all_given != all_rows) refuse("the mass matrix has {} rows, but the matrix has {}", all_given, all_rows);
    ranks.agree([&] {
        if (given != rows)
            refuse("rank {} has {} rows of the mass matrix, but {} of the matrix; split both alike", ranks.rank(),
                   given, rows);
    });
}

/// Takes the boundary rows out of both matrices, and gives a note of it, or nothing. `a` is replaced only if it must
/// be.
template <Scalar T>
std::string leave_out(const BoundaryRows& found, const SparseMatrix<T>& given, bool hermitian,
                      std::shared_ptr<Matrix<T>>& a, std::shared_ptr<Matrix<T>>& m) {
    if (found.count == 0) return {};
    const double* free = found.free.data();
    if (found.are_unfit || found.usual_diagonal < 0 || !hermitian)
        a = given.rescaled({free, free, found.usual_diagonal});
    if (found.some_are_unused) {  // their diagonal has no place in the pattern
        const DistributedCsr<T> ones = unit_rows<T>(a->context(), a->rows(), free);
        a = sum(1, DistributedCsr<T>::of(*as_sparse(a.get())), found.usual_diagonal, ones).to_matrix();
    }
    if (found.have_mass || !analyse(*m).hermitian) m = as_sparse(m.get())->rescaled({free, free, 0});
    return fmt::format(
        "{} rows only fix their unknowns, so they were left out as boundary conditions, with {}", found.count,
        found.have_mass ? "the eigenvalues that their entries of M would give them" : "their infinite eigenvalues");
}

}  // namespace

template <Scalar T>
Pencil<T>::Pencil(System<T> system)
    : system_(std::move(system)),
      given_structure_(structure_of(a())),
      structure_(given_structure_),
      rows_with_mass_(a().range().global) {}

template <Scalar T>
void Pencil<T>::set_mass(DeviceCsr<T> rows) {
    require_mass_rows(context().ranks(), rows.offsets.size() - 1, system_.user_rows());
    std::pair<std::shared_ptr<SparseMatrix<T>>, int> stored;
    try {
        stored = system_.stored_alike(std::move(rows));
    } catch (const InputError& error) {
        refuse("in the mass matrix, {}", error.what());
    }
    take_mass(std::move(stored.first), stored.second);
}

template <Scalar T>
void Pencil<T>::set_mass(std::shared_ptr<Matrix<T>> matrix) {
    require_mass_rows(context().ranks(), matrix->rows(), system_.user_rows());
    const int exponent = matrix->exponent();
    if (system_.keeps_order()) return take_mass(std::move(matrix), exponent);
    const auto way = std::make_shared<const System<T>>(system_.alike(nullptr));
    const std::shared_ptr<Operator<T>> ours = way->in_our_order(*matrix, false);
    const Buffer<T> diagonal = Workers(context()).allocate<T>(a().rows());
    way->from_user_order(matrix->diagonal().data(), diagonal.data());
    auto mass =
        from_products<T>(context(), a().rows(), has_diagonal(matrix.get()) ? diagonal.data() : nullptr,
                         structure_of(*matrix).hermitian, [way, matrix, ours](const T* x, T* y) { ours->apply(x, y); });
    const int further = mass->exponent();
    take_mass(std::move(mass), exponent + further);
}

template <Scalar T>
void Pencil<T>::take_mass(std::shared_ptr<Matrix<T>> mass, int exponent) {
    std::shared_ptr<Matrix<T>> a;
    std::string note;
    // Boundary rows show only in the entries, and the better preconditioners need those too.
    const std::array<Matrix<T>*, 2> both{&system_.matrix(), mass.get()};
    if (std::ranges::all_of(both,
                            [](auto* each) { return !dynamic_cast<CallbackMatrix<T>*>(each) && may_copy(each); })) {
        if (!as_sparse(both[0])) a = sparse_copy(*both[0]);
        if (!as_sparse(both[1])) mass = sparse_copy(*both[1]);
        auto& sparse = dynamic_cast<SparseMatrix<T>&>(a ? *a : *both[0]);
        note = leave_out(find_boundary_rows(sparse, a_exponent(), mass.get(), exponent), sparse,
                         given_structure_.hermitian, a, mass);
    }
    Buffer<T> diagonal = mass->diagonal();
    if (!has_diagonal(mass.get())) diagonal.zero();
    const Buffer<double> others = off_diagonal_norms<T>(*mass, diagonal.data(), nullptr);
    const auto survey = Workers(context()).reduce(
        mass->rows(), pencil::SurveyMass<T>{has_diagonal(mass.get()) ? diagonal.data() : nullptr, others.data()});
    if (survey.filled == 0) {
        refuse("the mass matrix is zero{}, so no eigenvalue is finite; give another, or none",
               note.empty() ? "" : " outside the boundary rows");
    }
    const bool hermitian = structure_of(*mass).hermitian;
    structure_ = a ? structure_of(*a) : given_structure_;
    check_.reset();
    a_ = std::move(a);
    mass_ = std::move(mass);
    mass_exponent_ = exponent;
    rows_with_mass_ = static_cast<Index>(survey.filled);
    mass_kind_ = !hermitian                                ? Mass::not_hermitian
                 : survey.indefinite > 0                   ? Mass::indefinite
                 : rows_with_mass_ < mass_->range().global ? Mass::semidefinite
                                                           : Mass::definite;
    if (mass_kind_ <= Mass::semidefinite && check().shows_negative(*mass_, 1)) mass_kind_ = Mass::indefinite;
    notes_.assign(note.empty() ? 0 : 1, note);
}

template <Scalar T>
void Pencil<T>::clear_mass() {
    if (mass_) *this = Pencil(system_.alike(nullptr));
}

template <Scalar T>
bool Pencil<T>::is_sparse() const {
    return as_sparse(&a()) != nullptr && (!mass_ || as_sparse(mass()) != nullptr);
}

template <Scalar T>
PairCheck<T>& Pencil<T>::check() const {
    if (!check_) check_ = std::make_unique<PairCheck<T>>(a(), has_diagonal(&a()), mass(), has_diagonal(mass()));
    return *check_;
}

template <Scalar T>
typename Pencil<T>::Shifted Pencil<T>::shifted(T sigma) const {
    if (sigma == T{0}) return {system_.alike(a_)};
    const Workers workers(context());
    Device& device = workers.device();
    const Index rows = a().rows();
    const auto filled = [&](T value) {
        Buffer<T> entries = workers.allocate<T>(rows);
        device.run(rows, FillWith<T>{entries.data(), value});
        return entries;
    };
    if (is_sparse()) {
        DistributedCsr<T> m =
            mass_ ? DistributedCsr<T>::of(*as_sparse(mass())) : unit_rows<T>(context(), rows, nullptr);
        scale_rows(m, filled(-sigma).data());
        return {system_.alike(sum(1, DistributedCsr<T>::of(*as_sparse(&a())), 1, m).to_matrix())};
    }
    const Buffer<T> diagonal = a().diagonal();
    const Buffer<T> of_mass = mass_ ? mass_->diagonal() : filled(T{1});
    device.run(rows, pencil::AddMultiple<T>{diagonal.data(), -sigma, of_mass.data(), diagonal.data()});
    const auto apply = [&a = a(), m = mass_, sigma, mx = shared_vector<T>(context(), rows)](const T* x, T* y) {
        a.apply(x, y);
        if (m) m->apply(x, mx->data());
        a.context().device().run(a.rows(), pencil::AddMultiple<T>{y, -sigma, m ? mx->data() : x, y});
    };
    const bool hermitian = structure_.hermitian && mass_kind_ != Mass::not_hermitian && imaginary(sigma) == 0;
    const auto matrix = from_products<T>(
        context(), rows, has_diagonal(&a()) && has_diagonal(mass()) ? diagonal.data() : nullptr, hermitian, apply);
    return {system_.alike(matrix), matrix->exponent()};
}

template <Scalar T>
typename Pencil<T>::Shifted Pencil<T>::mass_system() const {
    const auto* sparse = as_sparse(mass());
    if (sparse == nullptr || rows_with_mass_ == mass_->range().global) return {system_.alike(mass_)};
    const DistributedCsr<T> ones = unit_rows<T>(context(), mass_->rows(), check().m_sizes());
    return {system_.alike(sum(1, DistributedCsr<T>::of(*sparse), 1, ones).to_matrix())};
}

template <>
Pencil<ComplexDouble> Pencil<double>::as_complex() const {
    Pencil<ComplexDouble> copy{System<ComplexDouble>(complex_copy(a()))};
    if (mass_) {
        const auto mass = complex_copy(*mass_);
        copy.take_mass(mass, mass->exponent());
    }
    return copy;
}

Settings linear_settings(const Settings& settings) {
    Options options = settings.options;
    const Options usual;
    for (const char* name : {"restart", "basis", "block-steps", "window", "matrix-powers", "null-space",
                             "max-iterations", "atol", "trials"})
        options.set(name, usual.get(name));
    return Settings(options);
}

#define INSTANTIATE(T) template class Pencil<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
