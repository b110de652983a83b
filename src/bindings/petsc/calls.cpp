#include "calls.hpp"

#include "options.hpp"

namespace krylith::petsc {

PetscErrorCode boundary(void* object, const std::function<void()>& work) noexcept {
    MPI_Comm ranks = communicator_of(object);
    const auto raise = [&](MPI_Comm among, PetscErrorCode code, const std::exception& error) {
        const std::string message = in_petsc_words(error.what(), prefix_of(object));
        return PetscError(among, __LINE__, "krylith", __FILE__, code, PETSC_ERROR_INITIAL, "Krylith: %s",
                          message.c_str());
    };
    // The other ranks may be waiting for this one, and a caller in Python would leave them so.
    const auto raise_alone = [&](const std::exception& error) {
        int size = 1;
        MPI_Comm_size(ranks, &size);
        if (size == 1) return raise(ranks, PETSC_ERR_LIB, error);
        static_cast<void>(PetscFPrintf(PETSC_COMM_SELF, PETSC_STDERR, "Krylith: %s\n", error.what()));
        MPI_Abort(ranks, PETSC_ERR_LIB);
        return PetscErrorCode(PETSC_ERR_LIB);
    };
    try {
        work();
        return PetscErrorCode(0);
    } catch (const Failure& failure) {
        return PetscError(PETSC_COMM_SELF, __LINE__, "krylith", __FILE__, failure.code, PETSC_ERROR_REPEAT, " ");
    } catch (const InputError& error) {
        return raise(ranks, PETSC_ERR_ARG_WRONG, error);
    } catch (const MachineError& error) {
        return error.on_every_rank() ? raise(ranks, PETSC_ERR_LIB, error) : raise_alone(error);
    } catch (const std::exception& error) {
        return raise_alone(error);
    }
}

}  // namespace krylith::petsc
