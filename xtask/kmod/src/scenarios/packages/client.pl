# Draws from the EGD socket in the first argument once a second, and prints the number of the
# connection that served it. Like QEMU, it connects again when it is cut off. With a second
# argument, it ends after one draw.
use Socket;

my ($path, $once) = @ARGV;
$| = 1;
$SIG{PIPE} = 'IGNORE';
for (my $connection = 1; ; $connection++) {
    socket(my $socket, AF_UNIX, SOCK_STREAM, 0) or die "$!\n";
    until (connect($socket, pack_sockaddr_un($path))) {
        die "$path: $!\n" if $once;
        sleep 1;
    }
    # This is more than the 4,096 bytes that a QEMU gets unasked.
    while (syswrite($socket, "\x02\xff" x 20) and read($socket, my $bytes, 5100) == 5100) {
        print "$connection\n";
        exit if $once;
        sleep 1;
    }
    die "$path: no answer\n" if $once;
}
