#include "host/state_folder.h"

#include <map>
#include <optional>

#include "unit/assertions.h"
#include "unit/scratch_folder.h"

namespace piste::test {
namespace {

namespace fs = std::filesystem;

class StateFolder : public ::testing::Test {
 protected:
  StateFolder() {
    for (const char* name : {"HOME", "XDG_CACHE_HOME"}) {
      if (const char* value = std::getenv(name)) saved_[name] = value;
    }
    Unset();
  }
  ~StateFolder() override {
    Unset();
    for (const auto& [name, value] : saved_) setenv(name.c_str(), value.c_str(), 1);
  }

  static void Unset() {
    unsetenv("HOME");
    unsetenv("XDG_CACHE_HOME");
  }

  ScratchFolder root_;
  std::map<std::string, std::string> saved_;
};

TEST_F(StateFolder, WhatItMakesIsPrivate) {
  fs::permissions(root_.path(), fs::perms::all);
  for (int time = 0; time < 2; ++time) {
    EXPECT_EQ(host::StateFolder(root_ / "a/b", "bank").value_or(""), root_ / "a/b/bank");
  }
  for (const char* made : {"a", "a/b", "a/b/bank"}) {
    EXPECT_EQ(fs::status(root_ / made).permissions(), fs::perms::owner_all) << made;
  }
  EXPECT_EQ(fs::status(root_.path()).permissions(), fs::perms::all);
}

TEST_F(StateFolder, ByDefaultItIsInTheUsersCacheFolder) {
  EXPECT_ERROR(host::StateFolder("", "bank").status(), "neither HOME nor XDG_CACHE_HOME");
  setenv("HOME", root_.path().c_str(), 1);
  setenv("XDG_CACHE_HOME", "", 1);
  EXPECT_EQ(host::StateFolder("", "bank").value_or(""), root_ / ".cache/piste/state/bank");
  setenv("XDG_CACHE_HOME", (root_ / "xdg").c_str(), 1);
  EXPECT_EQ(host::StateFolder("", "bank").value_or(""), root_ / "xdg/piste/state/bank");
}

TEST_F(StateFolder, RefusesAFolderThatOthersCanWriteTo) {
  fs::create_directory(root_ / "bank");
  for (const fs::perms others : {fs::perms::group_write, fs::perms::others_write}) {
    fs::permissions(root_ / "bank", fs::perms::owner_all | others);
    EXPECT_ERROR(host::StateFolder(root_.path(), "bank").status(), "others can write");
  }
}

TEST_F(StateFolder, RefusesAnotherUsersFolder) {
  // Only root can give a folder away. To anyone else, root is another user.
  fs::create_directory(root_ / "bank");
  if (geteuid() != 0 || chown((root_ / "bank").c_str(), 12345, 12345) != 0) {
    fs::remove(root_ / "bank");
    fs::create_directory_symlink("/", root_ / "bank");
  }
  EXPECT_ERROR(host::StateFolder(root_.path(), "bank").status(), "belongs to another user");
}

TEST_F(StateFolder, SaysWhyItCannotBeMade) {
  root_.Write("file", "");
  EXPECT_ERROR(host::StateFolder(root_.path(), "file").status(), "file: Not a directory");
  EXPECT_ERROR(host::StateFolder(root_ / "file", "bank").status(), "--state-dir");
  EXPECT_ERROR(host::StateFolder(root_ / "a", "..").status(), "cannot name a state folder");
}

}  // namespace
}  // namespace piste::test
