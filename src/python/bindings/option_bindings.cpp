// The options as a class, and their table, from which Python makes the command line.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/native_module.h"
#include "session/option_table.h"

namespace streamsan::python {
namespace {

using namespace nb::literals;

template <class Value>
void bind_option(nb::class_<Options>& options, const OptionSpec& spec, Value Options::* member) {
  options.def_rw(spec.name.c_str(), member);
}

void bind_option(nb::class_<Options>& options, const OptionSpec& spec, FailOn Options::* member) {
  options.def_prop_rw(
      spec.name.c_str(), [member](const Options& self) { return (self.*member).names(); },
      [member](Options& self, const std::vector<std::string>& names) {
        self.*member = FailOn::named(names);
      });
}

// An empty one is None.
template <class Text>
void bind_text_option(nb::class_<Options>& options, const char* name,
                      std::string Options::* member) {
  options.def_prop_rw(
      name,
      [member](const Options& self) {
        return (self.*member).empty() ? std::nullopt : std::optional(Text{self.*member});
      },
      [member](Options& self, const std::optional<Text>& text) {
        self.*member = text.value_or(Text{});
      },
      nb::for_setter(nb::arg("value").none()));
}

void bind_option(nb::class_<Options>& options, const OptionSpec& spec,
                 std::string Options::* member) {
  if (spec.type == OptionType::Path) {
    bind_text_option<Path>(options, spec.name.c_str(), member);
  } else {
    bind_text_option<std::string>(options, spec.name.c_str(), member);
  }
}

void bind_option_table(nb::module_& module) {
  nb::enum_<OptionType>(module, "OptionType")
      .value("SWITCH", OptionType::Switch)
      .value("NUMBER", OptionType::Number)
      .value("COUNT", OptionType::Count)
      .value("PATH", OptionType::Path)
      .value("CHOICE", OptionType::Choice)
      .value("CHOICES", OptionType::Choices)
      .value("KINDS", OptionType::Kinds)
      .value("PACKAGES", OptionType::Packages);
  nb::enum_<OptionGroup>(module, "OptionGroup")
      .value("RUN", OptionGroup::run)
      .value("REPORT", OptionGroup::report)
      .value("VERDICT", OptionGroup::verdict);
  nb::class_<OptionSpec>(module, "OptionSpec", "A row of src/session/options.inc.")
      .def_ro("name", &OptionSpec::name)
      .def_ro("type", &OptionSpec::type)
      .def_ro("flag", &OptionSpec::flag)
      .def_ro("metavar", &OptionSpec::metavar)
      .def_ro("group", &OptionSpec::group)
      .def_ro("in_config", &OptionSpec::in_config)
      .def_ro("choices", &OptionSpec::choices)
      .def_ro("least", &OptionSpec::least)
      .def_ro("most", &OptionSpec::most)
      .def_ro("help", &OptionSpec::help);
}

}  // namespace

void bind_options(nb::module_& module) {
  nb::class_<Options> options(module, "Options");
  options.def(nb::init())
      .def("copy", [](const Options& self) { return self; })
      .def("apply_implications", &Options::apply_implications)
      .def("to_json", &Options::to_json)
      .def_static(
          "from_json", [](const std::string& text) { return Options::parse(text); }, "text"_a);
  std::vector<OptionSpec> table;
  for_each_option([&](const OptionSpec& spec, auto member) {
    bind_option(options, spec, member);
    table.push_back(spec);
  });
  bind_option_table(module);
  module.def("option_table", [table] { return table; });
}

}  // namespace streamsan::python
