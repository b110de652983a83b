#include "io/hdf5/file.hpp"

#include <memory>

#include "core/errors.hpp"

namespace krylith::io::hdf5 {
namespace {

struct Attribute {
    Handle handle;
    Handle type;
    Index count;
};

std::optional<Attribute> open_attribute(const Handle& object, const char* attribute, const std::string& name) {
    if (check_read(H5Aexists(object.id(), attribute), name) == 0) return std::nullopt;
    Handle handle(check_read(H5Aopen(object.id(), attribute, H5P_DEFAULT), name));
    Handle type(check_read(H5Aget_type(handle.id()), name));
    const Handle space(check_read(H5Aget_space(handle.id()), name));
    return Attribute{std::move(handle), std::move(type), H5Sget_simple_extent_npoints(space.id())};
}

void write_attribute(const Handle& object, const char* attribute, hid_t type, hsize_t count, const void* data,
                     const std::string& name) {
    const Handle space(count == 1 ? H5Screate(H5S_SCALAR) : H5Screate_simple(1, &count, nullptr));
    const Handle handle(
        check_write(H5Acreate2(object.id(), attribute, type, space.id(), H5P_DEFAULT, H5P_DEFAULT), name));
    check_write(H5Awrite(handle.id(), type, data), name);
}

}  // namespace

Handle unlocked_access() {
    Handle access(H5Pcreate(H5P_FILE_ACCESS));
    H5Pset_file_locking(access.id(), false, true);
    return access;
}

Handle open_for_reading(const std::string& file) {
    const Handle access = unlocked_access();
    Handle handle(check_read(H5Fopen(file.c_str(), H5F_ACC_RDONLY, access.id()), file));
    const auto version = integer_attribute(handle, version_attribute, file);
    if (version && version->size() == 1 && version->front() > format_version) {
        refuse("{} has format version {}, but this Krylith reads up to version {}; use a newer Krylith", file,
               version->front(), format_version);
    }
    return handle;
}

std::optional<std::string> text_attribute(const Handle& object, const char* attribute, const std::string& name) {
    const auto found = open_attribute(object, attribute, name);
    if (!found || found->count != 1 || H5Tget_class(found->type.id()) != H5T_STRING) return std::nullopt;
    if (H5Tis_variable_str(found->type.id()) > 0) {
        char* text = nullptr;
        check_read(H5Aread(found->handle.id(), found->type.id(), static_cast<void*>(&text)), name);
        const std::unique_ptr<char, herr_t (*)(void*)> owner(text, H5free_memory);
        return text != nullptr ? text : "";
    }
    std::string text(H5Tget_size(found->type.id()), '\0');
    check_read(H5Aread(found->handle.id(), found->type.id(), text.data()), name);
    text = text.substr(0, text.find('\0'));
    return text.substr(0, text.find_last_not_of(' ') + 1);  // Fortran pads with blanks
}

std::optional<std::vector<Index>> integer_attribute(const Handle& object, const char* attribute,
                                                    const std::string& name) {
    const auto found = open_attribute(object, attribute, name);
    if (!found || found->count < 1 || H5Tget_class(found->type.id()) != H5T_INTEGER) return std::nullopt;
    std::vector<Index> values(found->count);
    check_read(H5Aread(found->handle.id(), H5T_NATIVE_INT64, values.data()), name);
    return values;
}

void write_attribute(const Handle& object, const char* attribute, const char* text, const std::string& name) {
    const Handle type(H5Tcopy(H5T_C_S1));  // of variable length, which h5py reads as str
    H5Tset_size(type.id(), H5T_VARIABLE);
    H5Tset_cset(type.id(), H5T_CSET_UTF8);
    write_attribute(object, attribute, type.id(), 1, static_cast<const void*>(&text), name);
}

void write_attribute(const Handle& object, const char* attribute, std::span<const Index> values,
                     const std::string& name) {
    write_attribute(object, attribute, H5T_NATIVE_INT64, values.size(), values.data(), name);
}

}  // namespace krylith::io::hdf5
