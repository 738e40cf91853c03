#include "core/input/fields.hpp"

#include <iterator>

namespace epochcast::core {

SectionInfo::SectionInfo(std::string_view name, std::vector<FieldInfo> fields, const std::vector<SectionInfo>& parts)
    : name_(name) {
  for (const SectionInfo& part : parts) fields_.insert(fields_.end(), part.fields_.begin(), part.fields_.end());
  fields_.insert(fields_.end(), std::make_move_iterator(fields.begin()), std::make_move_iterator(fields.end()));
  for (const FieldInfo& field : fields_) keys_.push_back(field.key);
}

SectionInfo file_fields(std::string_view kind) {
  return {"",
          {{"schema", {R"({"$ref": "common.schema.json#/$defs/schema"})"}, "The version of the format."},
           {"extends", reference_type(kind), "What this one changes: a name, a file or an object."},
           {"description", TextType(), "Free text."}}};
}

void append_to_key(std::string& key, Count value) {
  key += std::to_string(value);
  key += ' ';
}

void append_to_key(std::string& key, const std::string& value) {
  key += value;
  key += ' ';
}

}  // namespace epochcast::core
