#include "solver/system.hpp"

#include "partition/placement.hpp"

namespace krylith {
namespace {

template <class T>
DeviceCsr<T> upload_rows(const Context& context, const CsrBlock<T>& rows) {
    return upload_csr<T>(context, rows.offsets, rows.columns, rows.values.data(), std::ssize(rows.values));
}

}  // namespace

template <Scalar T>
System<T>::System(std::unique_ptr<Matrix<T>> matrix)
    : context_(&matrix->context()), matrix_(std::move(matrix)), user_rows_(matrix_->rows()) {}

template <Scalar T>
System<T> System<T>::from_rows(const Context& context, const CsrBlock<T>& rows) {
    return System(SparseMatrix<T>::build(context, upload_rows(context, rows)));
}

template <Scalar T>
std::vector<int> System<T>::owners() const {
    if (moved_) return {moved_->owners().begin(), moved_->owners().end()};
    return std::vector<int>(user_rows_, context_->ranks().rank());
}

template <Scalar T>
bool System<T>::can_move_rows() const {
    return !moved_ && context_->ranks().size() > 1 && dynamic_cast<const SparseMatrix<T>*>(matrix_.get()) != nullptr;
}

template <Scalar T>
void System<T>::move_rows(std::span<const int> owners) {
    check_parts(context_->ranks(), matrix_->range().first, owners, context_->ranks().size());
    if (!can_move_rows()) return;
    rebuild(download_rows(), owners);
    partition_ = "given";
}

template <Scalar T>
void System<T>::move_rows_by_hypergraph() {
    if (!can_move_rows()) return;
    CsrBlock<T> rows = download_rows();
    const std::vector<int> owners =
        hypergraph_owners(context_->ranks(), {rows.global_rows, rows.first_row, rows.offsets, rows.columns});
    rebuild(std::move(rows), owners);
    partition_ = "hypergraph";
}

// The rows come back from the device, where they were checked and sorted. A partition is then the same
// whether it is made at set-up or during a solve, when the user's arrays may be gone.
template <Scalar T>
CsrBlock<T> System<T>::download_rows() const {
    CsrBlock<T> rows;
    context_->ranks().agree([&] { rows = static_cast<const SparseMatrix<T>&>(*matrix_).download(); });
    return rows;
}

template <Scalar T>
void System<T>::rebuild(CsrBlock<T> rows, std::span<const int> owners) {
    moved_.emplace(context_->ranks(), rows.first_row, owners);
    rows = moved_->move_matrix<T>(rows.offsets, rows.columns, rows.values);
    matrix_.reset();
    matrix_ = SparseMatrix<T>::build(*context_, upload_rows(*context_, rows));
}

template <Scalar T>
void System<T>::upload(const T* user_column, T* device_column) const {
    HostArray<T> moved(moved_ ? moved_->rows() : 0);
    if (moved_) moved_->to_owners(user_column, moved.data());
    context_->device().upload(device_column, moved_ ? moved.data() : user_column, matrix_->rows() * sizeof(T));
}

template <Scalar T>
void System<T>::download(const T* device_column, T* user_column) const {
    HostArray<T> moved(moved_ ? moved_->rows() : 0);
    context_->device().download(moved_ ? moved.data() : user_column, device_column, matrix_->rows() * sizeof(T));
    if (moved_) moved_->to_origin(moved.data(), user_column);
}

#define INSTANTIATE(T) template class System<T>;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
