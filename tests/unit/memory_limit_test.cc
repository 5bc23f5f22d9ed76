#include "host/memory_limit.h"

#include <gtest/gtest.h>
#include <sys/sysinfo.h>

#include "unit/scratch_folder.h"

namespace piste::test {
namespace {

size_t PhysicalMemory() {
  struct sysinfo system {};
  sysinfo(&system);
  return system.totalram * system.mem_unit;
}

class MemoryLimit : public ::testing::Test {
 protected:
  void Join(const std::string& groups, const std::string& mounts) {
    root_.Write("proc/self/cgroup", groups);
    root_.Write("proc/self/mountinfo", "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  }
  size_t Limit() { return host::MemoryLimit(root_.path()); }

  ScratchFolder root_;
};

constexpr char kVersion2[] = "9 1 0:9 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

TEST_F(MemoryLimit, WithoutALowerLimitItIsThePhysicalMemory) {
  EXPECT_EQ(Limit(), PhysicalMemory());
  Join("0::/a\n", kVersion2);
  root_.Write("sys/fs/cgroup/memory.max", "9223372036854771712\n");
  root_.Write("sys/fs/cgroup/a/memory.max", "max\n");
  EXPECT_EQ(Limit(), PhysicalMemory());
}

TEST_F(MemoryLimit, ItIsTheLeastAmongTheGroupAndItsAncestors) {
  Join("0::/pods/pod:1/app\n", kVersion2);
  root_.Write("sys/fs/cgroup/pods/other/memory.max", "1000\n");
  root_.Write("sys/fs/cgroup/pods/pod:1/app/memory.max", "3000\n");
  EXPECT_EQ(Limit(), 3000);
  root_.Write("sys/fs/cgroup/pods/memory.max", "2000\n");
  EXPECT_EQ(Limit(), 2000);
}

TEST_F(MemoryLimit, AContainerMaySeeItsGroupAsTheRoot) {
  Join("0::/\n", kVersion2);
  root_.Write("sys/fs/cgroup/memory.max", "4000\n");
  EXPECT_EQ(Limit(), 4000);
}

TEST_F(MemoryLimit, InVersion1AContainerMountsOnlyItsOwnGroup) {
  Join("5:cpu:/else\n4:blkio,memory:/docker/abc/job\n0::/\n",
       "7 1 0:7 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu\n"
       "8 1 0:8 /docker/abc /sys/fs/cgroup/memory rw - cgroup cgroup rw,blkio,memory\n"
       "9 1 0:8 /docker/xyz /mnt rw - cgroup cgroup rw,blkio,memory\n");
  root_.Write("mnt/memory.limit_in_bytes", "1000\n");
  root_.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "6000\n");
  EXPECT_EQ(Limit(), 6000);
  root_.Write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "5000\n");
  EXPECT_EQ(Limit(), 5000);
}

}  // namespace
}  // namespace piste::test
