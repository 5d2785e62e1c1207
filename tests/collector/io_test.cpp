// The files here follow the formats in the sources of Linux and Lustre. None has come from a real device.
#include <fmt/format.h>

#include "collector/gpu/intel.hpp"
#include "collector/io/link_meter.hpp"
#include "collector/io/storage_meter.hpp"
#include "tests/support/checks.hpp"
#include "tests/support/fake_kernel.hpp"

namespace jobtop {
namespace {

class IoMeters : public testing::Test {
 protected:
  NodeState next() {
    NodeState node{.time = kernel->time += 2, .interval = 2};
    node.processes.push_back({.id = {20, 1}});
    links.measure(calls, node);
    storage.measure(calls, node);
    return node;
  }
  void set_interface(Bytes received, int errors) {
    files["/proc/net/dev"] = fmt::format(
        "Inter-|   Receive\n face |bytes\n    lo: 9 0 0 0 0 0 0 0 9 0 0 0 0 0 0 0\n  eth0:{} 5 {} 77 0 0 0 0 100 5 1 0 "
        "0 0 0 0\n",
        received, errors);
  }
  void set_nfs(int written, int operations, int milliseconds) {
    files["/proc/20/mountstats"] = fmt::format(
        "device a:/h mounted on /home with fstype nfs4 statvers=1.1\n\tevents:\t1 2 3 4 5 6 7 8 9\n\tbytes:\t9 9 0 0 "
        "500 {} 1 1\n"
        "\txprt:\ttcp 1 2 3 4 5 6 7 8 9\n\tper-op statistics\n\t        NULL: 0 0 0 0 0 0 0 0 0\n\t       WRITE: {} 7 "
        "0 1 1 3 4 {} 0\n\n"
        "device b:/d mounted on /data with fstype nfs statvers=1.1\n\tbytes:\t1 1 1 1 {} 1 1 1\n",
        written, operations, milliseconds, written * 7);
  }

  std::shared_ptr<FakeKernel> kernel = std::make_shared<FakeKernel>();
  std::map<std::string, std::string>& files = kernel->files;
  BlockingCalls calls;
  LinkMeter links{kernel};
  StorageMeter storage{kernel};
};

TEST_F(IoMeters, CountEthernetAndInfiniBandOnceEach) {
  files["/proc/net/route"] = "Iface\tDestination\neth0\t00000000\nib0\t0000000A\ndocker0\t000011AC\n";
  files["/sys/class/net/eth0/speed"] = "1000\n";
  files["/sys/class/net/ib0/type"] = "32\n";
  const std::string port = "/sys/class/infiniband/mlx5_0/ports/1/";
  files[port + "state"] = "4: ACTIVE\n";
  files[port + "rate"] = "100 Gb/sec (4X EDR)\n";
  files[port + "counters/port_rcv_data"] = "1000\n";
  files[port + "counters/port_xmit_data"] = "4294967295\n";
  files["/sys/class/infiniband/mlx5_1/ports/1/state"] = "1: DOWN\n";
  set_interface(1000, 40);
  EXPECT_EQ(next().links.at(1).received_bytes_per_second, std::nullopt);

  files[port + "counters/port_rcv_data"] = "2000\n";
  set_interface(125'001'000, 43);
  const auto seen = next().links;
  ASSERT_EQ(seen.size(), 2U);
  EXPECT_EQ(seen[0].name, "mlx5_0:1");
  EXPECT_EQ(seen[0].megabits_per_second, 100'000U);
  EXPECT_EQ(seen[0].received_bytes_per_second, 2000);
  EXPECT_EQ(seen[0].sent_bytes_per_second, std::nullopt) << "a counter at its top says nothing";
  EXPECT_EQ(seen[1].used_percent(), 50);
  EXPECT_EQ(seen[1].new_errors, 3U);

  set_interface(5, 0);
  const auto after_reset = next().links.at(1);
  EXPECT_EQ(after_reset.received_bytes_per_second, std::nullopt);
  EXPECT_EQ(after_reset.new_errors, 3U);
}

TEST_F(IoMeters, GiveRatesAndLatencyOfTheFileSystemsInUse) {
  files["/proc/20/mountinfo"] =
      "1 0 8:1 / / rw - ext4 /dev/sda rw\n2 1 0:9 / /home rw - nfs4 a:/h rw\n3 1 0:10 / /data rw - nfs b:/d rw\n"
      "4 1 0:11 / /scratch rw - lustre 10.0.0.1@o2ib:/fast/users rw\n5 1 0:12 / /work rw - lustre "
      "10.0.0.1@o2ib:/hidden rw\n";
  files["/proc/20/cwd"] = "/home/ada";
  files["/proc/20/fd/3"] = "/scratch/out";
  files["/proc/20/fd/4"] = "/work/in";
  files["/proc/20/fd/5"] = "pipe:[7]";
  const auto set_lustre = [&](int count) {
    for (const auto* target :
         {"osc/fast-OST0000-osc-ffff", "osc/fast-OST0001-osc-ffff", "osc/faster-OST0000-osc-ffff"}) {
      files[fmt::format("/proc/fs/lustre/{}/stats", target)] = fmt::format(
          "snapshot_time 1.5 secs.usecs\nreq_waittime {} samples [usec] 1 9 {} 81\nread_bytes 3 samples [bytes] 1 9 {} "
          "81\n",
          count, count * 300, count * 1000);
    }
  };
  set_nfs(1000, 10, 50);
  set_lustre(1);
  next();
  set_nfs(5000, 30, 130);
  set_lustre(11);
  const auto systems = next().file_systems;
  ASSERT_EQ(systems.size(), 3U);
  EXPECT_EQ(systems[0].mount_point, "/home");
  EXPECT_EQ(systems[0].read_bytes_per_second, 0);
  EXPECT_EQ(systems[0].write_bytes_per_second, 2000);
  EXPECT_EQ(systems[0].requests_per_second, 10);
  EXPECT_EQ(systems[0].latency_microseconds, 4000);
  EXPECT_EQ(systems[1].read_bytes_per_second, 10'000);
  EXPECT_EQ(systems[1].latency_microseconds, 300);
  EXPECT_EQ(systems[2].type, "lustre");
  EXPECT_EQ(systems[2].read_bytes_per_second, std::nullopt);
  EXPECT_EQ(next().file_systems.at(0).latency_microseconds, std::nullopt);
}

TEST_F(IoMeters, ReadNothingAgainWhereThereIsNoFabricOrServer) {
  files["/proc/20/mountinfo"] = "1 0 8:1 / / rw - ext4 /dev/sda rw\n";
  files["/proc/20/cwd"] = "/home/ada";
  next();
  next();
  kernel->reads.clear();
  EXPECT_EQ(next().file_systems.at(0).type, "ext4");
  EXPECT_THAT(kernel->reads, IsEmpty());
}

TEST(IntelGpus, AreReadFromTheFdinfoOfBothDrivers) {
  FakeKernel kernel;
  kernel.files["/sys/class/drm/card0/device/uevent"] = "DRIVER=i915\nPCI_SLOT_NAME=0000:00:02.0\n";
  kernel.files["/sys/class/drm/card1/device/uevent"] = "DRIVER=i915\nPCI_SLOT_NAME=0000:18:00.0\n";
  kernel.files["/sys/class/drm/card2/device/uevent"] = "DRIVER=xe\nPCI_SLOT_NAME=0000:42:00.0\n";
  const auto set_clients = [&](int step) {
    for (const std::string process : {"/proc/20/", "/proc/21/"}) {
      kernel.files[process + "fd/5"] = kernel.files[process + "fd/6"] = "/dev/dri/renderD129";
      kernel.files[process + "fdinfo/5"] = fmt::format(
          "drm-client-id:\t7\ndrm-pdev:\t0000:18:00.0\ndrm-resident-local0:\t64 MiB\ndrm-engine-copy:\t{} ns\n"
          "drm-engine-compute:\t{} ns\ndrm-engine-capacity-compute:\t4\n",
          step * 100'000'000, step * 750'000'000);
      kernel.files[process + "fdinfo/6"] = fmt::format(
          "drm-client-id:\t8\ndrm-pdev:\t0000:42:00.0\ndrm-resident-vram0:\t2048 "
          "KiB\ndrm-cycles-ccs:\t{}\ndrm-total-cycles-ccs:\t{}\n",
          step * 25, step * 100);
    }
  };
  IntelGpus intel(find_intel_gpus(kernel));
  set_clients(1);
  EXPECT_EQ(intel.read(kernel, {20, 21}).gpus.at(0).busy_percent, std::nullopt);
  kernel.time += 1;
  set_clients(2);
  const auto gpus = intel.read(kernel, {20, 21}).gpus;
  ASSERT_EQ(gpus.size(), 2U);
  EXPECT_EQ(gpus[0].busy_percent, 75);
  EXPECT_EQ(gpus[0].memory_used_bytes, 64 * kMiB);
  EXPECT_EQ(gpus[0].memory_total_bytes, std::nullopt);
  EXPECT_EQ(gpus[1].busy_percent, 25);
  EXPECT_EQ(gpus[1].users.value_or(std::vector<GpuUser>()).at(0).memory_bytes, 2 * kMiB);
}

TEST_F(IoMeters, ReadACurrentLustreFromWhatUsersMaySee) {
  files["/proc/20/mountinfo"] = "4 1 0:11 / /scratch rw - lustre 10.0.0.1@o2ib:/fast rw\n";
  files["/proc/20/cwd"] = "/scratch/run";
  const std::string target = "/proc/fs/lustre/osc/fast-OST0000-osc-ffff/";
  files[target + "import"] = "import:\n    name: fast-OST0000\n    state: CONNECTING\n";
  const auto set_writes = [&](int count) {
    files[target + "rpc_stats"] = fmt::format(
        "read RPCs in flight:  0\n\n\t\t\tread\t\t\twrite\npages per rpc         rpcs   % cum % |       rpcs   % cum "
        "%\n"
        "1:\t\t 4 100 100   | 0 0 0\n256:\t\t 0 0 100   | {} 100 100\n\nrpcs in flight rpcs % cum % | rpcs % cum %\n1: "
        "9 1 1 | {} 1 1\n",
        count, count);
  };
  set_writes(1);
  next();
  set_writes(21);
  const auto system = next().file_systems.at(0);
  EXPECT_EQ(system.write_bytes_per_second, 10 * 256 * page_bytes());
  EXPECT_EQ(system.latency_microseconds, std::nullopt);
  EXPECT_EQ(system.lost_targets, 1U);
}

}  // namespace
}  // namespace jobtop
