#include "engine/takeover/retirement.h"

#include <algorithm>
#include <set>

#include "engine/replica/instance.h"
#include "errors.h"

namespace piste::engine {
namespace {

bool Uses(const internal::StreamWiring& wiring, const stored::Retirement& retired) {
  if (wiring.name != retired.processor()) return false;
  if (!retired.input().empty()) return wiring.InputOf(retired.input()) != nullptr;
  if (retired.state().empty()) return true;
  const absl::StatusOr<Instance> spare = MakeInstance(wiring);
  return spare.ok() && spare->state->Named(retired.state()) != nullptr;
}

absl::Status RefuseRetired(const Plan& plan, const Claims& claims) {
  for (const auto& entry : claims.retirements()) {
    const stored::Retirement& retired = entry.second;
    const auto uses = [&](const Stream& stream) { return Uses(stream.wiring, retired); };
    if (std::ranges::none_of(plan.streams, uses)) continue;
    return absl::FailedPreconditionError(fmt::format(
        "{} has been {}, and this build still has it. Run the newer build. To start it afresh "
        "under the old name, run `piste drop {} {} --reuse`",
        Describe(retired),
        retired.successor().empty() ? "dropped"
                                    : fmt::format("renamed to \"{}\"", retired.successor()),
        plan.app, FlagsFor(retired)));
  }
  return absl::OkStatus();
}

absl::Status RefuseRename(const Plan& plan, const Claims& claims,
                          const std::vector<PartitionId>& partitions) {
  std::set<std::string> recorded;
  for (const auto& [partition, identity] : claims.journals()) recorded.insert(partition.processor);
  std::set<std::string> unwired = recorded;
  for (const Stream& stream : plan.streams) unwired.erase(stream.wiring.name);
  std::erase_if(unwired, [&](const auto& name) { return claims.RetirementOf(name) != nullptr; });
  for (const Stream& stream : plan.elsewhere) unwired.erase(stream.wiring.name);
  if (unwired.empty()) return absl::OkStatus();

  for (const Stream& stream : plan.streams) {
    const std::string& name = stream.wiring.name;
    if (recorded.contains(name) ||
        std::ranges::count(partitions, name, &PartitionId::processor) == 0)
      continue;
    return absl::FailedPreconditionError(fmt::format(
        "the processor \"{0}\" is new, while \"{1}\" has run in this app and is no longer wired. "
        "If it was renamed, it would process everything again: give it its old name back, or run "
        "`piste rename {2} --processor {1} --to {0}`. If not, run `piste drop {2} --processor "
        "{1}`, or wire both for one run",
        name, *unwired.begin(), plan.app));
  }
  return absl::OkStatus();
}

}  // namespace

std::string Describe(const stored::Retirement& retired) {
  if (!retired.state().empty())
    return fmt::format(R"(the table "{}" of "{}")", retired.state(), retired.processor());
  if (!retired.input().empty())
    return fmt::format("the input {} of \"{}\"", retired.input(), retired.processor());
  return fmt::format("the processor \"{}\"", retired.processor());
}

std::string FlagsFor(const stored::Retirement& retired) {
  std::string flags = "--processor " + retired.processor();
  if (!retired.state().empty()) flags += " --table " + retired.state();
  if (!retired.input().empty()) flags += " --input " + retired.input();
  return flags;
}

absl::Status RefuseWiring(const Plan& plan, const Claims& claims,
                          const std::vector<PartitionId>& partitions) {
  PISTE_RETURN_IF_ERROR(RefuseRetired(plan, claims));
  return RefuseRename(plan, claims, partitions);
}

}  // namespace piste::engine
