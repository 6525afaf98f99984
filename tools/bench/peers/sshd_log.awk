# awk -v n=LINES -f sshd_log.awk: an sshd log with 10,000 lines per second of log time. Every 10th is a failed
# password, from one of 10,000 addresses.
BEGIN {
    for (i = 0; i < n; i++) {
        x = (x * 16807 + 1) % 2147483647; ip = x % 10000; s = int(i / 10000)
        printf "Jan  1 %02d:%02d:%02d host sshd[%d]: %s for user%d from 10.0.%d.%d port %d ssh2\n",
            s / 3600, s / 60 % 60, s % 60, 1000 + i % 30000, i % 10 == 9 ? "Failed password" : "Accepted publickey",
            x % 97, ip / 250, ip % 250 + 1, 1024 + x % 60000
    }
}
