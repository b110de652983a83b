#include "io/hdf5/catalogue.hpp"

#include "core/errors.hpp"
#include "io/hdf5/conventions.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/hdf5/file.hpp"

namespace krylith::io::hdf5 {

bool has_signature(const std::string& file) { return H5Fis_hdf5(file.c_str()) > 0; }

Catalogue::Catalogue(const std::string& file, Orientation layout)
    : name_(file), file_(open_for_reading(file)), layout_(layout) {}

bool Catalogue::has(const std::string& path) const {
    return path == "/" || H5Lexists(file_.id(), path.c_str(), H5P_DEFAULT) > 0;
}

std::vector<Candidate> Catalogue::candidates() const {
    std::vector<std::string> paths{"/"};
    const auto collect = [](hid_t /*root*/, const char* path, const H5L_info_t* /*link*/, void* list) -> herr_t {
        static_cast<std::vector<std::string>*>(list)->push_back(std::string("/") + path);
        return 0;
    };
    check_read(H5Lvisit(file_.id(), H5_INDEX_NAME, H5_ITER_INC, collect, &paths), name_);

    std::vector<Candidate> found;
    std::string sparse_group;  // a group is visited just before its members
    for (const std::string& path : paths) {
        if (!sparse_group.empty() && path.starts_with(sparse_group)) continue;
        if (path.starts_with("/#")) continue;  // MATLAB's store for the contents of cells and objects
        const Handle object(H5Oopen(file_.id(), path.c_str(), H5P_DEFAULT));
        if (!object.valid()) continue;
        if (H5Iget_type(object.id()) == H5I_GROUP && looks_like_matrix(object)) {
            found.push_back({path, true});
            sparse_group = path == "/" ? path : path + "/";
        } else if (H5Iget_type(object.id()) == H5I_DATASET) {
            const Dataset dataset(file_, path, Location{name_, path}.name());
            const std::vector<Index>& shape = dataset.shape();
            if (dataset.number() == Number::none || shape.empty() || is_matlab_non_number(object, dataset.name()))
                continue;
            if (is_petsc_vector(object)) {
                found.push_back({path, false});
            } else if (shape.size() <= 2) {
                found.push_back({path, shape.size() == 2 && shape[0] != 1 && shape[1] != 1 && path != "/b"});
            }
        }
    }
    return found;
}

std::string Catalogue::default_matrix() const { return has("/A") ? "/A" : only_matrix(name_, candidates()); }

StoredMatrix Catalogue::describe(const std::string& path, const std::string& remedy) const {
    if (!has(path)) refuse_missing(name_, path, candidates(), remedy);
    return find_arrays(file_, {name_, path}, layout_).matrix;
}

std::optional<Index> Catalogue::row_offset(const std::string& path) const {
    if (!has(path)) return std::nullopt;
    const std::string name = Location{name_, path}.name();
    const Handle object(check_read(H5Oopen(file_.id(), path.c_str(), H5P_DEFAULT), name));
    const auto offset = integer_attribute(object, "row_offset", name);
    return offset && offset->size() == 1 ? std::optional(offset->front()) : std::nullopt;
}

std::vector<StoredMatrix> Catalogue::readable() const {
    std::vector<StoredMatrix> contents;
    std::string obstacle;
    for (const Candidate& candidate : candidates()) {
        try {
            contents.push_back(describe(candidate.path));
        } catch (const InputError& error) {
            if (obstacle.empty()) obstacle = error.what();
            if (candidate.path == "/A") throw;
        }
    }
    if (contents.empty() && !obstacle.empty()) throw InputError(obstacle);
    return contents;
}

}  // namespace krylith::io::hdf5
