// hipkiln's C++ API. docs/api.md is its manual.
#pragma once

#include <hipkiln/arguments.hpp>
#include <hipkiln/context.hpp>
#include <hipkiln/dtype.hpp>
#include <hipkiln/error.hpp>
#include <hipkiln/list_plan.hpp>
#include <hipkiln/plan.hpp>
#include <hipkiln/spec.hpp>
#include <hipkiln/tensor.hpp>
