"""The figures of links and file systems, against a transfer of known speed."""

from harness import ClusterTest, main

BYTES_A_SECOND = 20_000_000
SINK = """import socket
peer = socket.create_server(("", 7000)).accept()[0]
print("started", flush=True)
while peer.recv(1 << 20): pass
"""
# It makes up for any delay, so its mean speed is exact.
SOURCE = f"""import socket, time
while (peer := socket.socket()).connect_ex(("n2", 7000)): time.sleep(0.1)
start = time.monotonic()
for piece in range(1, 100_000):
    peer.sendall(bytes({BYTES_A_SECOND} // 50))
    time.sleep(max(0, start + piece / 50 - time.monotonic()))
"""


class Network(ClusterTest):
    nodes = 2

    def test_ethernet_rates_agree_with_a_known_transfer(self):
        (self.home / "n1.py").write_text(SOURCE)
        (self.home / "n2.py").write_text(SINK)
        job = self.submit("-N2", "srun sh -c 'exec /usr/bin/python3 $(hostname).py'")
        sender, receiver = self.report(f"{job} --html page.html", 8)["nodes"]
        for node, busy, quiet in (sender, "sent", "received"), (receiver, "received", "sent"):
            (link,) = node["links"]
            self.assertEqual((link["name"], link["kind"], link["new_errors"]), ("eth0", "ethernet", 0))
            print(f"{node['name']} {busy} {link[f'{busy}_bytes_per_second']} bytes a second")
            self.assertAlmostEqual(link[f"{busy}_bytes_per_second"] / BYTES_A_SECOND, 1, delta=0.05)
            self.assertLess(link[f"{quiet}_bytes_per_second"], BYTES_A_SECOND / 20)
        kind, point = self.shell("findmnt -n -o FSTYPE,TARGET -T .", "n1").split()[-2:]
        self.assertIn((point, kind), [(system["mount_point"], system["type"]) for system in sender["file_systems"]])
        self.assertIn("Network of the whole nodes", (self.home / "page.html").read_text())
        terminal = self.terminal(f"jobtop {job}")
        terminal.expect("RANK +NODE")
        terminal.press("2", expect=r"NET +eth0 in \S+ out \d+M/s, .*Ethernet(?s:.*)FS +/")


if __name__ == "__main__":
    main()
