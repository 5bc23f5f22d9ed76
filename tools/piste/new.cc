// piste new, which copies tools/starter.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <iterator>

#include "frame/command.h"
#include "shipped_files.h"

namespace piste::command {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxNameBytes = 50;

// It names a folder, a program, a CMake project and an app.
bool IsProjectName(const std::string& name) {
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  return name.size() <= kMaxNameBytes && absl::ascii_isalpha(name[0]) &&
         std::ranges::all_of(name, fits);
}

class New final : public Command {
 public:
  void Declare(Syntax& syntax) override {
    syntax.takes_settings = false;
    syntax.Required("NAME", &name_, "Of the app, and of the folder that is made for it");
  }

  absl::Status Run(const service::Settings& /*settings*/, Console& console) override {
    if (!IsProjectName(name_)) {
      return Misuse(fmt::format(
          "\"{}\" cannot be a name. Begin with a letter, and use up to {} letters, digits, - and _",
          name_, kMaxNameBytes));
    }
    const absl::StatusOr<fs::path> starter = Shipped("starter");
    if (!starter.ok()) return starter.status();
    if (std::error_code error; !fs::create_directory(name_, error)) {
      if (error && error != std::errc::file_exists)
        return absl::ErrnoToStatus(error.value(), "cannot make the folder " + name_);
      return absl::AlreadyExistsError(name_ + " exists already. Choose another name");
    }
    if (absl::Status copied = CopyFrom(*starter); !copied.ok()) {
      fs::remove_all(name_);
      return copied;
    }
    console.Say(fmt::format("Made the folder {0}. {0}/README.md says how to run it.", name_));
    return absl::OkStatus();
  }

 private:
  absl::Status CopyFrom(const fs::path& starter) const {
    for (const fs::path& source : fs::directory_iterator(starter)) {
      std::ifstream in(source);
      if (!in) return absl::ErrnoToStatus(errno, "cannot read " + source.string());
      const std::string text(std::istreambuf_iterator<char>(in), {});
      const fs::path copy = name_ / source.filename();
      if (!(std::ofstream(copy) << absl::StrReplaceAll(text, {{"@NAME@", name_}}) << std::flush))
        return absl::ErrnoToStatus(errno, "cannot write " + copy.string());
    }
    return absl::OkStatus();
  }

  std::string name_;
};

const Subcommand<New> kNew("new", "Make a small project that builds, has a test, and runs");

}  // namespace
}  // namespace piste::command
