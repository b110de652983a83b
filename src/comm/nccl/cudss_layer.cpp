#include "comm/nccl/cudss_layer.hpp"

#include <dlfcn.h>

#include <limits>

#include "core/errors.hpp"
#include "device/cuda/cudss_library.hpp"

namespace krylith::cudss {
namespace {

using Members = Groups::Group;

/// A complex number travels as two real ones.
struct Element {
    ncclDataType_t on_gpus;
    MPI_Datatype on_hosts;
    std::size_t parts;
    std::size_t bytes;
};

Element element_of(cudaDataType type) {
    switch (type) {
        case CUDA_R_32F:
            return {ncclFloat, MPI_FLOAT, 1, 4};
        case CUDA_R_64F:
            return {ncclDouble, MPI_DOUBLE, 1, 8};
        case CUDA_C_32F:
            return {ncclFloat, MPI_C_FLOAT_COMPLEX, 2, 8};
        case CUDA_C_64F:
            return {ncclDouble, MPI_C_DOUBLE_COMPLEX, 2, 16};
        case CUDA_R_32I:
            return {ncclInt32, MPI_INT32_T, 1, 4};
        case CUDA_R_64I:
            return {ncclInt64, MPI_INT64_T, 1, 8};
        default:
            fail("cuDSS has sent values of the unknown type {}", static_cast<int>(type));
    }
}

const Members& members_of(const void* group) { return **static_cast<Members* const*>(group); }

/// No exception may pass through cuDSS. After a fault between the GPUs, nothing is sent between the hosts either: the
/// other ranks may still be waiting in NCCL, and would never answer.
template <class Work>
int status_of(const Members& members, const Work& work) {
    if (members.owner.connection().abandoned()) return 1;
    try {
        work();
        return 0;
    } catch (const std::exception&) {
        return 1;
    }
}

template <class Call>
int on_gpus(const void* group, cudaDataType type, const Call& call) {
    const Members& members = members_of(group);
    return status_of(members, [&] {
        members.owner.connection().run("cuDSS's messages", [&] { return call(members.gpus, element_of(type)); });
    });
}

template <class Call>
int on_hosts(const void* group, cudaDataType type, const Call& call) {
    const Members& members = members_of(group);
    const Operation waiting("cuDSS's messages");
    return status_of(members,
                     [&] { check_mpi(call(members.hosts.handle(), element_of(type).on_hosts), "cuDSS's messages"); });
}

int rank_in(void* group, int* rank) {
    *rank = members_of(group).hosts.rank();
    return 0;
}

int size_of(void* group, int* size) {
    *size = members_of(group).hosts.size();
    return 0;
}

template <bool with_gpus>
int split_group(const void* group, int colour, int key, void* part) {
    const Members& members = members_of(group);
    return status_of(members,
                     [&] { *static_cast<Members**>(part) = &members.owner.split(members, colour, key, with_gpus); });
}

/// Groups last as long as their owner.
int keep_group(void* /*group*/) { return 0; }

ncclRedOp_t nccl_operation(int operation) { return operation == SUM ? ncclSum : operation == MAX ? ncclMax : ncclMin; }
MPI_Op mpi_operation(int operation) { return operation == SUM ? MPI_SUM : operation == MAX ? MPI_MAX : MPI_MIN; }

int scatter_on_gpus(const void* in, const int* counts, const int* starts, cudaDataType type, void* out, int count,
                    cudaDataType /*out_type*/, int root, void* group, cudaStream_t stream) {
    const Members& members = members_of(group);
    return status_of(members, [&] {
        const std::size_t bytes = element_of(type).bytes;
        std::vector<Message> sends;
        for (int peer = 0; members.hosts.rank() == root && peer < members.hosts.size(); ++peer) {
            char* first = static_cast<char*>(const_cast<void*>(in)) + starts[peer] * bytes;
            if (counts[peer] > 0) sends.push_back({peer, first, counts[peer] * bytes});
        }
        const std::vector<Message> receives(count > 0 ? 1 : 0, {root, out, count * bytes});
        members.owner.connection().send_and_receive("cuDSS's messages", members.gpus, stream, sends, receives);
    });
}

constexpr Messages between_gpus{
    rank_in,
    size_of,
    [](const void* values, int count, cudaDataType type, int to, int /*tag*/, void* group, cudaStream_t stream) {
        return on_gpus(group, type, [&](ncclComm_t gpus, Element e) {
            return ncclSend(values, count * e.parts, e.on_gpus, to, gpus, stream);
        });
    },
    [](void* values, int count, cudaDataType type, int from, int /*tag*/, void* group, cudaStream_t stream) {
        return on_gpus(group, type, [&](ncclComm_t gpus, Element e) {
            return ncclRecv(values, count * e.parts, e.on_gpus, from, gpus, stream);
        });
    },
    [](void* values, int count, cudaDataType type, int root, void* group, cudaStream_t stream) {
        return on_gpus(group, type, [&](ncclComm_t gpus, Element e) {
            return ncclBroadcast(values, values, count * e.parts, e.on_gpus, root, gpus, stream);
        });
    },
    [](const void* in, void* out, int count, cudaDataType type, int operation, int root, void* group,
       cudaStream_t stream) {
        return on_gpus(group, type, [&](ncclComm_t gpus, Element e) {
            return ncclReduce(in, out, count * e.parts, e.on_gpus, nccl_operation(operation), root, gpus, stream);
        });
    },
    [](const void* in, void* out, int count, cudaDataType type, int operation, void* group, cudaStream_t stream) {
        return on_gpus(group, type, [&](ncclComm_t gpus, Element e) {
            return ncclAllReduce(in, out, count * e.parts, e.on_gpus, nccl_operation(operation), gpus, stream);
        });
    },
    scatter_on_gpus,
    split_group<true>,
    keep_group};

constexpr Messages between_hosts{
    rank_in,
    size_of,
    [](const void* values, int count, cudaDataType type, int to, int tag, void* group, cudaStream_t /*stream*/) {
        return on_hosts(group, type,
                        [&](MPI_Comm hosts, MPI_Datatype as) { return MPI_Send(values, count, as, to, tag, hosts); });
    },
    [](void* values, int count, cudaDataType type, int from, int tag, void* group, cudaStream_t /*stream*/) {
        return on_hosts(group, type, [&](MPI_Comm hosts, MPI_Datatype as) {
            return MPI_Recv(values, count, as, from, tag, hosts, MPI_STATUS_IGNORE);
        });
    },
    [](void* values, int count, cudaDataType type, int root, void* group, cudaStream_t /*stream*/) {
        return on_hosts(group, type,
                        [&](MPI_Comm hosts, MPI_Datatype as) { return MPI_Bcast(values, count, as, root, hosts); });
    },
    [](const void* in, void* out, int count, cudaDataType type, int operation, int root, void* group,
       cudaStream_t /*stream*/) {
        const bool is_root = members_of(group).hosts.rank() == root;
        return on_hosts(group, type, [&](MPI_Comm hosts, MPI_Datatype as) {
            return MPI_Reduce(is_root && in == out ? MPI_IN_PLACE : in, is_root ? out : nullptr, count, as,
                              mpi_operation(operation), root, hosts);
        });
    },
    [](const void* in, void* out, int count, cudaDataType type, int operation, void* group, cudaStream_t /*stream*/) {
        return on_hosts(group, type, [&](MPI_Comm hosts, MPI_Datatype as) {
            return MPI_Allreduce(in == out ? MPI_IN_PLACE : in, out, count, as, mpi_operation(operation), hosts);
        });
    },
    [](const void* in, const int* counts, const int* starts, cudaDataType type, void* out, int count,
       cudaDataType /*out_type*/, int root, void* group, cudaStream_t /*stream*/) {
        return on_hosts(group, type, [&](MPI_Comm hosts, MPI_Datatype as) {
            return MPI_Scatterv(in, counts, starts, as, out, count, as, root, hosts);
        });
    },
    split_group<false>,
    keep_group};

int layer_version(libraryPropertyType part, int* value) {
    *value = part == MAJOR_VERSION ? VERSION_MAJOR : 0;
    return 0;
}

}  // namespace

// cuDSS looks for this name.
extern "C" [[gnu::visibility("default")]] CommunicationLayer cudssDistributedInterface;
CommunicationLayer cudssDistributedInterface{between_gpus, between_hosts, layer_version};

Groups::Groups(const Context& context)
    : connection_(connection_of(context.collectives())),
      everyone_(&groups_.emplace_back(Group{*this, Communicator(context.ranks().handle()), connection_.everyone()})) {}

Groups::Group& Groups::split(const Group& group, int colour, int key, bool with_gpus) {
    if (colour < 0) colour = std::numeric_limits<int>::max();
    Communicator hosts = group.hosts.split(colour, key);
    ncclComm_t gpus = nullptr;
    if (with_gpus) {
        const std::vector<int> colours = group.hosts.gather_all(colour);
        gpus = connection_.split(group.gpus, group.hosts.rank(), colours, group.hosts.gather_all(hosts.rank()));
    }
    return groups_.emplace_back(Group{*this, std::move(hosts), gpus});
}

// The loader knows a library by its path, and the program itself by the empty name.
std::string Groups::layer_file() {
    Dl_info place{};
    dladdr(reinterpret_cast<void*>(&layer_version), &place);
    void* as_library = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (as_library == nullptr) return "";
    dlclose(as_library);
    return place.dli_fname;
}

}  // namespace krylith::cudss
