#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include <string>

namespace krylith::fuzz {

/// This process's input file.
const std::string& scratch_file();
void write_scratch_file(const std::string& bytes);

/// Reads all that the file holds, and aborts if what is accepted is no valid matrix.
void read_scratch_file();

}  // namespace krylith::fuzz
