#pragma once

#include "api/given_matrix.hpp"
#include "api/kept_mesh.hpp"
#include "api/kept_vectors.hpp"
#include "linalg/csr/transposed_rows.hpp"

namespace krylith {

/// What the caller has set beside the matrix, until a set-up takes it. The functions are collective.
template <class T>
struct KeptHints {
    using Inner = InnerScalar<T>;

    // The copy is on the host, since a later `setup` may move to another GPU.
    template <class I>
    void keep_preconditioner_matrix(const Session& session, const CsrRows<T, I>& matrix) {
        std::optional<CsrBlock<Inner>> copy;
        if (session.ranks().any(!matrix.offsets.empty())) {
            const auto checked = SparseMatrix<Inner>::build(session.context(), take_rows(session, matrix).csr);
            session.ranks().agree([&] { copy = checked->download(); });
        }
        preconditioner_matrix = std::move(copy);
        new_preconditioner = true;
    }

    /// Not collective.
    void keep_fields(const Session& session, std::span<const int> labels) {
        fields.keep(session, std::vector<T>(labels.begin(), labels.end()), 1);
        new_vectors = true;
    }

    /// It also checks the size of the preconditioner's matrix.
    [[nodiscard]] Hints<Inner> vectors(const Communicator& ranks, Index rows) const {
        ranks.agree([&] {
            if (!preconditioner_matrix || preconditioner_matrix->rows() == rows) return;
            refuse("rank {} has {} rows, but its preconditioner's matrix has {}", ranks.rank(), rows,
                   preconditioner_matrix->rows());
        });
        return {.null_space = null_space.checked(ranks, rows),
                .near_null = near_null.checked(ranks, rows),
                .fields = fields.checked(ranks, rows),
                .mesh = mesh.checked(ranks, rows),
                .has_new_vectors = ranks.any(new_vectors)};
    }

    [[nodiscard]] Hints<Inner> all(const Session& session, Index rows) const {
        const Context& context = session.context();
        const Communicator& ranks = context.ranks();
        Hints<Inner> known = vectors(ranks, rows);
        if (const auto& other = preconditioner_matrix) {
            DeviceCsr<Inner> given =
                upload_csr<Inner>(context, other->offsets, other->columns, other->values.data(), other->entries());
            known.preconditioner_matrix = SparseMatrix<Inner>::build(
                context, transposed_rows(context, std::move(given), transposition_of(session)));
        }
        if (!ranks.any(preconditioner.apply != nullptr)) return known;
        ranks.agree([&] {
            if (preconditioner.rows == rows || !preconditioner.apply) return;
            refuse("rank {} has {} rows, but its preconditioner has {}", ranks.rank(), rows, preconditioner.rows);
        });
        known.preconditioner = std::make_shared<CallbackMatrix<Inner>>(
            context, LinearOperator<T>{rows, preconditioner.apply, preconditioner.symmetry}, "the preconditioner");
        return known;
    }

    /// Not collective. After a set-up.
    void mark_as_taken() {
        new_vectors = new_preconditioner = false;
        mesh.mark_as_taken();
    }

    KeptVectors<T> null_space{"null-space"};
    KeptVectors<T> near_null{"near-null"};
    KeptVectors<T> fields{"field"};
    KeptMesh mesh;
    std::optional<CsrBlock<Inner>> preconditioner_matrix;
    LinearOperator<T> preconditioner;
    bool new_vectors = false;  ///< near-null vectors or fields, since the last set-up
    bool new_preconditioner = false;
};

}  // namespace krylith
