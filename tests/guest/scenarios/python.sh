#!/bin/bash
# Python frames are whole and named, under their thread's Python name.
# kernels: 5.10

cat >/run/orders.py <<'END'
import threading
def price():
    while True:
        sum(number * number for number in range(100000))
threading.Thread(target=price, name="a-name-too-long-for-the-kernel").start()
END
systemd-run --quiet --unit python-orders python3 /run/orders.py
selection=(--unit python-orders --thread a-name-too-long-for-the-kernel)
chain='Thread.run \(threading.py\);price \(orders.py\)'
has_python_samples() {
	retroprof export --format folded "${selection[@]}" --match '^price ' >folded.txt &&
		awk '{ all += $NF } END { exit all < 100 }' folded.txt
}
eventually has_python_samples
systemctl stop python-orders
! grep -v -E "^orders.py;[^[]*;$chain" folded.txt || fail "those stacks are not whole"
