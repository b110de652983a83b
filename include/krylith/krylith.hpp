#pragma once

#include <krylith/dense.hpp>
#include <krylith/error.hpp>
#include <krylith/options.hpp>
#include <krylith/report.hpp>
#include <krylith/solver.hpp>
