// Succeeds if the library's exceptions can be caught by their types from outside it.

#include <krylith/krylith.hpp>
#include <new>

template <class Error, class Work>
bool throws(const Work& work) {
    try {
        work();
    } catch (const Error&) {
        return true;
    }
    return false;
}

int main(int argc, char** argv) {
    MPI_Init(&argc, &argv);
    const bool input = throws<krylith::InputError>([] { krylith::Solver<double>(MPI_COMM_NULL).owners().clear(); });
    const bool machine =
        throws<krylith::MachineError>([] { krylith::agree(MPI_COMM_WORLD, [] { throw std::bad_alloc(); }); });
    MPI_Finalize();
    return input && machine ? 0 : 1;
}
