#pragma once

#include "io/matrix_market/header.hpp"
#include "io/reader.hpp"

/// AmgX's system files. A matrix of dense blocks is followed by its diagonal blocks if they are kept apart, by the
/// right-hand side /b, and by the guess /x. Nothing here communicates until an object is read.
namespace krylith::io::amgx {

inline constexpr std::string_view binary_signature = "%%NVAMGBinary\n";

Objects binary_contents(const Source& source);

/// Of Matrix Market with a line that starts with %%AMGX or %%NVAMG.
Objects text_contents(matrix_market::Header header);

}  // namespace krylith::io::amgx
