#include "io/hdf5/catalogue.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/hdf5/file.hpp"
#include "io/line_reader.hpp"

namespace krylith::io::hdf5 {
namespace {

bool has_attribute(const Handle& object, const char* attribute) { return H5Aexists(object.id(), attribute) > 0; }

bool looks_sparse(const Handle& group) {
    return H5Lexists(group.id(), "indptr", H5P_DEFAULT) > 0 || H5Lexists(group.id(), "indices", H5P_DEFAULT) > 0 ||
           has_attribute(group, "MATLAB_sparse");
}

std::string joined(const std::vector<std::string>& paths) {
    constexpr std::size_t most = 20;
    std::string list;
    for (std::size_t k = 0; k < std::min(paths.size(), most); ++k) list += (k > 0 ? ", " : "") + paths[k];
    return paths.size() > most ? fmt::format("{} and {} more", list, paths.size() - most) : list;
}

void require_numbers(const Dataset& dataset) {
    if (dataset.number() == Number::none) {
        refuse("{} holds neither integers, real numbers nor complex numbers {{r, i}}", dataset.name());
    }
}

void require_csr_encoding(const Handle& group, const std::string& name) {
    const auto encoding = text_attribute(group, "encoding-type", name);
    if (!encoding) {
        refuse(
            "{} does not say whether it is stored by rows or by columns; if by rows, set its attribute "
            "'encoding-type' to 'csr_matrix'",
            name);
    }
    if (*encoding != "csr_matrix") {
        refuse("{} has the encoding-type {}, but only 'csr_matrix' can be read; save A.tocsr()", name,
               quoted(*encoding));
    }
}

}  // namespace

bool has_signature(const std::string& file) { return H5Fis_hdf5(file.c_str()) > 0; }

Catalogue::Catalogue(const std::string& file) : name_(file), file_(open_for_reading(file)) {
    if (has_attribute(file_, "binsparse"))
        refuse("{} is a Binsparse file; save the matrix as a csr_matrix group", file);
}

bool Catalogue::has(const std::string& path) const {
    return path == "/" || H5Lexists(file_.id(), path.c_str(), H5P_DEFAULT) > 0;
}

std::vector<Catalogue::Candidate> Catalogue::candidates() const {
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
        const Handle object(H5Oopen(file_.id(), path.c_str(), H5P_DEFAULT));
        if (!object.valid()) continue;
        if (H5Iget_type(object.id()) == H5I_GROUP && looks_sparse(object)) {
            found.push_back({path, true});
            sparse_group = path == "/" ? path : path + "/";
        } else if (H5Iget_type(object.id()) == H5I_DATASET) {
            const Dataset dataset(file_, path, Location{name_, path}.name());
            const std::vector<Index>& shape = dataset.shape();
            if (dataset.number() == Number::none || shape.empty() || shape.size() > 2) continue;
            found.push_back({path, shape.size() == 2 && shape[0] != 1 && shape[1] != 1 && path != "/b"});
        }
    }
    return found;
}

std::string Catalogue::default_matrix() const {
    if (has("/A")) return "/A";
    std::vector<std::string> matrices;
    std::vector<std::string> vectors;
    for (const Candidate& candidate : candidates())
        (candidate.is_matrix ? matrices : vectors).push_back(candidate.path);
    if (matrices.size() == 1) return matrices.front();
    if (matrices.size() > 1) {
        refuse("{0} holds several matrices: {1}; name one, as in {0}:{2}", name_, joined(matrices), matrices.front());
    }
    if (vectors.size() == 1) return vectors.front();
    refuse("{} holds no matrix{}", name_, vectors.empty() ? "" : ", only " + joined(vectors));
}

StoredMatrix Catalogue::describe(const std::string& path, const std::string& remedy) const {
    if (!has(path)) {
        std::vector<std::string> paths;
        for (const Candidate& candidate : candidates()) paths.push_back(candidate.path);
        refuse("{} has no {} (it holds {}){}{}", name_, path, paths.empty() ? "no matrix or vector" : joined(paths),
               remedy.empty() ? "" : "; ", remedy);
    }
    const Location location{name_, path};
    const Handle object(check_read(H5Oopen(file_.id(), path.c_str(), H5P_DEFAULT), location.name()));
    if (has_attribute(object, "MATLAB_class")) {
        refuse("{} is a MATLAB variable, which is stored by columns; export it as Matrix Market", location.name());
    }
    return H5Iget_type(object.id()) == H5I_GROUP ? describe_sparse(location, object) : describe_dense(location);
}

StoredMatrix Catalogue::describe_sparse(const Location& location, const Handle& group) const {
    const std::string name = location.name();
    const auto open_member = [&](const std::string& member) {
        const Location place = location.child(member);
        if (!has(place.path))
            refuse("{} has no dataset '{}'; a sparse matrix has data, indices and indptr", name, member);
        Dataset dataset(file_, place.path, place.name());
        if (dataset.shape().size() != 1)
            refuse("{} has {} dimensions, but needs 1", place.name(), dataset.shape().size());
        if (member != "data" && dataset.number() != Number::integer) refuse("{} must hold integers", place.name());
        require_numbers(dataset);
        return dataset;
    };
    const Dataset data = open_member("data");
    const Dataset indices = open_member("indices");
    const Dataset indptr = open_member("indptr");
    require_csr_encoding(group, name);

    const auto shape = integer_attribute(group, "shape", name);
    if (!shape || shape->size() != 2 || std::min(shape->front(), shape->back()) < 0) {
        refuse("{} needs an attribute 'shape' with two integers: its rows and its columns", name);
    }
    const Index rows = shape->front();
    const Index entries = data.shape()[0];
    if (indptr.shape()[0] - 1 != rows) {
        refuse("{} has {} elements, but needs one more than the matrix's {} rows", indptr.name(), indptr.shape()[0],
               rows);
    }
    if (indices.shape()[0] != entries) {
        refuse("{} has {} elements, but {} has {}", indices.name(), indices.shape()[0], data.name(), entries);
    }
    for (const Dataset* member : {&data, &indices, &indptr}) member->require_written();
    return {location, true, data.number() == Number::complex, data.single_precision(), rows, shape->back(), entries};
}

StoredMatrix Catalogue::describe_dense(const Location& location) const {
    const Dataset dataset(file_, location.path, location.name());
    const std::vector<Index>& shape = dataset.shape();
    require_numbers(dataset);
    if (shape.empty() || shape.size() > 2) {
        refuse("{} has {} dimensions, but a vector has 1 and a matrix 2", dataset.name(), shape.size());
    }
    dataset.require_written();
    const Index columns = shape.size() == 2 ? shape[1] : 1;
    return {location,
            false,
            dataset.number() == Number::complex,
            dataset.single_precision(),
            shape[0],
            columns,
            shape[0] * columns,
            static_cast<int>(shape.size())};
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
