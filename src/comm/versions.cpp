#include "comm/versions.hpp"

#include <algorithm>
#include <array>

#include "comm/communicator.hpp"

namespace krylith {

std::string mpi_version() {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    check_mpi(MPI_Get_library_version(text.data(), &length), "asking for MPI's version");
    std::string version = text.data();
    std::replace(version.begin(), version.end(), '\t', ' ');
    return version.substr(0, version.find_first_of(",\n"));
}

}  // namespace krylith
