#include "support/child.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>

#include "host/self_launch.h"
#include "support/await.h"

namespace piste::real {

Child::Child(const std::vector<std::string>& command, const Variables& variables)
    : output_(memfd_create("output", MFD_CLOEXEC)) {
  std::vector<std::string> words{"/usr/bin/env"};
  for (const auto& [name, value] : variables) words.push_back(fmt::format("{}={}", name, value));
  words.insert(words.end(), command.begin(), command.end());
  const std::vector<char*> arguments = host::ExecArray(words);

  pid_ = output_ >= 0 ? fork() : -1;
  if (pid_ < 0) throw std::runtime_error("cannot start " + command.front());
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(output_, STDOUT_FILENO);
  dup2(output_, STDERR_FILENO);
  // An inherited socket would keep the test's own connections open.
  close_range(STDERR_FILENO + 1, ~0U, 0);
  execv(arguments.front(), arguments.data());
  _exit(127);
}

Child::~Child() {
  if (!status_) {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  // A child that ends with an error on purpose would otherwise hide a sanitiser's report.
  EXPECT_EQ(Count("Sanitizer") + Count("runtime error:"), 0);
  if (::testing::Test::HasFailure() || std::uncaught_exceptions() > 0)
    std::cerr << "Output of process " << pid_ << ":\n" << output();
  close(output_);
}

std::string Child::output() const {
  struct stat file {};
  fstat(output_, &file);
  std::string text(file.st_size, '\0');
  text.resize(std::max<ssize_t>(pread(output_, text.data(), text.size(), 0), 0));
  return text;
}

int Child::Count(const std::string& text) const {
  const std::string all = output();
  int count = 0;
  for (size_t at = all.find(text); at != std::string::npos; at = all.find(text, at + 1)) ++count;
  return count;
}

void Child::AwaitOutput(const std::string& text, int times) {
  Await("the output: " + text, [&] { return Count(text) >= times || Ended(); });
  if (Count(text) < times) throw std::runtime_error("it ended without the output: " + text);
}

size_t Child::PeakMemoryMiB() const { return std::stoul(StatusField("VmHWM")) / 1024; }

void Child::Signal(int number) const {
  if (!status_) kill(pid_, number);
}

void Child::AwaitFrozen() const {
  Await("the process to freeze", [&] { return StatusField("State") == "T"; });
}

int Child::Wait() {
  Await("the process to end", [&] { return Ended(); });
  return *status_;
}

int Child::End(int signal) {
  Signal(signal);
  return Wait();
}

bool Child::Ended() {
  if (int status = 0; !status_ && waitpid(pid_, &status, WNOHANG) == pid_)
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return status_.has_value();
}

std::string Child::StatusField(const std::string& name) const {
  std::ifstream status(fmt::format("/proc/{}/status", pid_));
  for (std::string word; status >> word;) {
    if (word == name + ":" && status >> word) return word;
  }
  throw std::runtime_error("the process has ended");
}

}  // namespace piste::real
