#pragma once

#include <map>
#include <string>

#include "core/json.hpp"
#include "studies/namespace.hpp"

namespace epochcast::studies {

/// The JSON Schemas of scenarios, platforms and workloads, by file name, made from the tables of fields.
/// `scripts/schemas` writes them to schemas/, beside the common.schema.json that they refer to.
std::map<std::string, Json> generated_schemas();

}  // namespace epochcast::studies
