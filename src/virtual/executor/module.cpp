#include "virtual/executor/module.h"

#include "virtual/executor/decode/function_decoder.h"
#include "virtual/executor/instructions/instruction_set.h"
#include "virtual/executor/machine/grid.h"

namespace streamsan::executor {
namespace {

Kernel decode_kernel(const LoadedModule& module, std::size_t index) {
  const cuda::PtxFunction& function = module.syntax.functions[index];
  Kernel kernel{.name = std::string(function.name), .max_threads = function.max_threads};
  for (const cuda::PtxVariable& parameter : function.parameters) {
    kernel.parameters.push_back(
        {place_after(kernel.parameter_bytes, parameter), parameter.bytes()});
  }
  ProgramBuilder builder(module, index);
  while (const std::optional<std::size_t> next = builder.next_function())
    FunctionDecoder(builder, *next).decode(&decode_instruction);
  kernel.program = std::make_shared<Program>(builder.finish());
  kernel.static_shared_bytes = kernel.program->static_shared_bytes;
  return kernel;
}

}  // namespace

Outcome Kernel::run(const Launch& launch, const Environment& environment) const {
  return run_grid({*program, launch, environment});
}

Module::Module(std::string ptx, const Allocate& allocate)
    : loaded_(std::make_unique<LoadedModule>(std::move(ptx), allocate)) {}

Module::~Module() = default;

const Kernel* Module::kernel(std::string_view name) {
  const auto function = loaded_->functions.find(name);
  if (function == loaded_->functions.end() ||
      !loaded_->syntax.functions[function->second].is_kernel)
    return nullptr;
  const std::lock_guard lock(mutex_);
  auto known = kernels_.find(name);
  if (known == kernels_.end())
    known = kernels_.emplace(function->first, decode_kernel(*loaded_, function->second)).first;
  return &known->second;
}

std::optional<Range> Module::variable(std::string_view name) const {
  const auto found = loaded_->globals.find(name);
  return found != loaded_->globals.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace streamsan::executor
