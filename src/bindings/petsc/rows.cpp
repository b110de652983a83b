#include "rows.hpp"

#include <petsc/private/petscimpl.h>
#include <petscsf.h>

#include <array>
#include <numeric>

namespace krylith::petsc {
namespace {

struct NestedBlock {
    Mat matrix;
    IS rows;
    IS columns;
};

std::vector<NestedBlock> blocks_of(Mat nest) {
    PetscInt height = 0;
    PetscInt width = 0;
    Mat** matrices = nullptr;
    check(MatNestGetSubMats(nest, &height, &width, &matrices));
    std::vector<IS> rows(height);
    std::vector<IS> columns(width);
    check(MatNestGetISs(nest, rows.data(), columns.data()));
    std::vector<NestedBlock> blocks;
    for (PetscInt i = 0; i < height; ++i) {
        for (PetscInt j = 0; j < width; ++j) {
            if (matrices[i][j] != nullptr) blocks.push_back({matrices[i][j], rows[i], columns[j]});
        }
    }
    return blocks;
}

/// The matrix that a virtual transpose or a normal matrix stands on, or null.
Mat wrapped_by(Mat a) {
    Mat inner = nullptr;
    if (has_type(a, {MATTRANSPOSEVIRTUAL})) check(MatTransposeGetMat(a, &inner));
    if (has_type(a, {MATHERMITIANTRANSPOSEVIRTUAL})) check(MatHermitianTransposeGetMat(a, &inner));
    if (has_type(a, {MATNORMAL})) check(MatNormalGetMat(a, &inner));
    return inner;
}

bool has_operation(Mat a, MatOperation operation) {
    PetscBool has = PETSC_FALSE;
    check(MatHasOperation(a, operation, &has));
    return has;
}

/// A symmetric format gives only the upper half of a row.
bool gives_whole_rows(Mat a) { return has_operation(a, MATOP_GET_ROW) && !has_type(a, {MATSEQSBAIJ, MATMPISBAIJ}); }

/// PETSc would convert any other by a product for each column.
bool converts_directly(Mat a) {
    MatType type = nullptr;
    check(MatGetType(a, &type));
    return std::ranges::any_of(std::array{MATSEQAIJ, MATMPIAIJ}, [&](const char* target) {
        void (*converter)() = nullptr;
        const std::string name = std::string("MatConvert_") + type + "_" + target + "_C";
        check(PetscObjectQueryFunction(PetscObject(a), name.c_str(), &converter));
        return converter != nullptr;
    });
}

Rows copied_rows(Mat a) {
    const auto [first, end] = range_of(a);
    const bool is_dense = has_type(a, {MATSEQDENSE, MATMPIDENSE});
    Rows rows{.offsets = {0}, .columns = {}, .values = {}};
    rows.offsets.reserve(end - first + 1);
    if (!is_dense && has_operation(a, MATOP_GETINFO)) {
        MatInfo info;
        check(MatGetInfo(a, MAT_LOCAL, &info));
        rows.columns.reserve(static_cast<std::size_t>(info.nz_used));
        rows.values.reserve(static_cast<std::size_t>(info.nz_used));
    }
    for (PetscInt i = first; i < end; ++i) {
        PetscInt length = 0;
        const PetscInt* columns = nullptr;
        const PetscScalar* values = nullptr;
        check(MatGetRow(a, i, &length, &columns, &values));
        for (PetscInt k = 0; k < length; ++k) {
            if (is_dense && widened(values[k]) == 0.0) continue;
            rows.columns.push_back(columns[k]);
            rows.values.push_back(widened(values[k]));
        }
        check(MatRestoreRow(a, i, &length, &columns, &values));
        rows.offsets.push_back(std::ssize(rows.columns));
    }
    return rows;
}

/// Collective. From the block's numbers to those of the whole, which only the owner of a column knows.
void renumber_columns(const NestedBlock& block, std::vector<std::int64_t>& columns) {
    PetscLayout layout = nullptr;
    PetscInt first = 0;
    PetscInt end = 0;
    check(MatGetLayouts(block.matrix, nullptr, &layout));
    check(PetscLayoutGetRange(layout, &first, &end));
    const auto is_own = [&](std::int64_t column) { return column >= first && column < end; };
    std::vector<PetscInt> ghosts;
    std::ranges::remove_copy_if(columns, std::back_inserter(ghosts), is_own);

    const std::vector<PetscInt> of_own = members_of(block.columns);
    std::vector<PetscInt> of_ghosts(ghosts.size());
    Owned<PetscSF> forest;
    check(PetscSFCreate(communicator_of(block.matrix), forest.place()));
    check(PetscSFSetGraphLayout(forest, layout, PetscInt(ghosts.size()), nullptr, PETSC_COPY_VALUES, ghosts.data()));
    check(PetscSFBcastBegin(forest, MPIU_INT, of_own.data(), of_ghosts.data(), MPI_REPLACE));
    check(PetscSFBcastEnd(forest, MPIU_INT, of_own.data(), of_ghosts.data(), MPI_REPLACE));
    auto next = of_ghosts.begin();
    for (std::int64_t& column : columns) column = is_own(column) ? of_own[column - first] : *next++;
}

/// PETSc's own conversion gathers every column's number on every rank, and takes few formats of blocks.
Rows nested_rows(Mat nest) {
    const auto [first, end] = range_of(nest);
    Rows whole{.offsets = std::vector<std::int64_t>(end - first + 1), .columns = {}, .values = {}};
    std::vector<std::pair<Rows, std::vector<PetscInt>>> parts;
    for (const NestedBlock& block : blocks_of(nest)) {
        auto& [rows, places] = parts.emplace_back(rows_of(block.matrix), members_of(block.rows));
        renumber_columns(block, rows.columns);
        for (std::size_t i = 0; i < places.size(); ++i)
            whole.offsets[places[i] - first + 1] += rows.offsets[i + 1] - rows.offsets[i];
    }
    std::partial_sum(whole.offsets.begin(), whole.offsets.end(), whole.offsets.begin());
    whole.columns.resize(whole.offsets.back());
    whole.values.resize(whole.offsets.back());
    std::vector<std::int64_t> filled = whole.offsets;
    for (const auto& [rows, places] : parts) {
        for (std::size_t i = 0; i < places.size(); ++i) {
            std::int64_t& to = filled[places[i] - first];
            for (std::int64_t k = rows.offsets[i]; k < rows.offsets[i + 1]; ++k, ++to) {
                whole.columns[to] = rows.columns[k];
                whole.values[to] = rows.values[k];
            }
        }
    }
    return whole;
}

bool has_foreign_rows(Mat nest) {
    const std::pair range = range_of(nest);
    return on_any_rank(nest, std::ranges::any_of(row_sets_of(nest), [&](IS set) {
                           PetscInt least = 0;
                           PetscInt most = 0;
                           check(ISGetMinMax(set, &least, &most));
                           return least <= most && (least < range.first || most >= range.second);
                       }));
}

}  // namespace

bool has_entries(Mat a) {
    if (Mat inner = wrapped_by(a)) return has_entries(inner);
    if (!has_type(a, {MATNEST})) return gives_whole_rows(a) || converts_directly(a);
    return std::ranges::all_of(blocks_of(a), has_entries, &NestedBlock::matrix) && !has_foreign_rows(a);
}

Rows rows_of(Mat a) {
    if (has_type(a, {MATNEST})) return nested_rows(a);
    if (wrapped_by(a) == nullptr && gives_whole_rows(a)) return copied_rows(a);
    Owned<Mat> converted;
    check(MatConvert(a, MATAIJ, MAT_INITIAL_MATRIX, converted.place()));
    return copied_rows(converted);
}

std::vector<IS> row_sets_of(Mat nest) {
    PetscInt height = 0;
    check(MatNestGetSize(nest, &height, nullptr));
    std::vector<IS> sets(height);
    check(MatNestGetISs(nest, sets.data(), nullptr));
    return sets;
}

void append_state(Mat a, std::vector<std::int64_t>& state) {
    PetscObjectId id = 0;
    PetscObjectState changes = 0;
    check(PetscObjectGetId(PetscObject(a), &id));
    check(PetscObjectStateGet(PetscObject(a), &changes));
    state.insert(state.end(), {id, changes});
    if (Mat inner = wrapped_by(a)) append_state(inner, state);
    if (!has_type(a, {MATNEST})) return;
    for (const NestedBlock& block : blocks_of(a)) append_state(block.matrix, state);
}

}  // namespace krylith::petsc
