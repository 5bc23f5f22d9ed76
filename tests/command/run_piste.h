#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "support/child.h"

namespace piste::real {

struct Outcome {
  int status;
  std::string out;
  std::string err;

  // Of stdout.
  std::vector<std::string> lines() const;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// Runs a program to its end, with `input` as its stdin.
Outcome RunProgram(const std::vector<std::string>& command, const std::string& input = "",
                   const Child::Variables& variables = {});

// The same for the `piste` command. To signal one, or to read it as it runs, give PISTE_PROGRAM to
// a Child.
Outcome RunPiste(std::vector<std::string> arguments, const std::string& input = "",
                 const Child::Variables& variables = {});

}  // namespace piste::real
