#pragma once

#include <sys/types.h>

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace piste::real {

// A program that the test runs. It never outlives the test, and a failed test shows its output.
class Child {
 public:
  using Variables = std::map<std::string, std::string>;

  // `variables` are added to the test's own environment.
  explicit Child(const std::vector<std::string>& command, const Variables& variables = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  pid_t pid() const { return pid_; }
  // Both stdout and stderr, so far.
  std::string output() const;
  int Count(const std::string& text) const;
  void AwaitOutput(const std::string& text, int times = 1);
  size_t PeakMemoryMiB() const;

  void Signal(int number) const;
  void AwaitFrozen() const;
  // The exit status, or 128 plus the signal that ended it.
  int Wait();
  int End(int signal);

 private:
  bool Ended();
  std::string StatusField(const std::string& name) const;

  int output_;
  pid_t pid_;
  std::optional<int> status_;
};

// For children whose memory is measured. AddressSanitizer would hold on to what they free, and
// both sanitizers add to each byte and each thread.
inline const Child::Variables kLeanSanitizer{{"ASAN_OPTIONS", "quarantine_size_mb=1"}};
#ifdef PISTE_THREAD_SANITIZER
inline constexpr size_t kSanitizerOverhead = 8;
#elif defined(__SANITIZE_ADDRESS__)
inline constexpr size_t kSanitizerOverhead = 2;
#else
inline constexpr size_t kSanitizerOverhead = 1;
#endif

}  // namespace piste::real
