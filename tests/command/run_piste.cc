#include "run_piste.h"

#include <absl/strings/str_split.h>

#include "unit/scratch_folder.h"

namespace piste::real {

std::vector<std::string> Outcome::lines() const {
  return absl::StrSplit(out, '\n', absl::SkipEmpty());
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nstdout:\n"
                << outcome.out << "stderr:\n"
                << outcome.err;
}

Outcome RunProgram(const std::vector<std::string>& command, const std::string& input,
                   const Child::Variables& variables) {
  const test::ScratchFolder folder;
  folder.Write("in", input);
  std::vector<std::string> words{"sh", "-c", R"(exec "$@" <"$0/in" >"$0/out")", folder.path()};
  words.insert(words.end(), command.begin(), command.end());
  Child child(words, variables);
  const int status = child.Wait();
  return {status, test::Contents(folder / "out"), child.output()};
}

Outcome RunPiste(std::vector<std::string> arguments, const std::string& input,
                 const Child::Variables& variables) {
  arguments.insert(arguments.begin(), PISTE_PROGRAM);
  return RunProgram(arguments, input, variables);
}

}  // namespace piste::real
