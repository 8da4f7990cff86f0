// Package replicas keeps staged files on a majority of the servers, repairs their copies, and removes spare files.
//
// Every server has a [Shelf], which answers for its own store and decides nothing. For each term that a server leads it
// runs a [Leader], which drives all the shelves, its own among them, by the same requests.
//
// The Leader remembers nothing of who has which file. It asks whenever a caller wants to know, and in rounds it compares
// the servers' lists with what the workflows need. A round follows only upon a change, so an idle cluster lists nothing.
//
// These rules keep a file from being removed as it is about to be needed:
//   - A file is leased before any caller is told that it is there, and a round judges leases by the time at which it
//     began. So a commit that names the file is either in the round's view, or was preceded by a lease that still holds.
//   - A leader does not know of its predecessor's leases, and so removes nothing until those would have run out.
//   - While an order to remove a file is on its way, questions about that file wait. Every later request carries a higher
//     fence, and a shelf that has seen it refuses the order.
//
// Storing who has which file, or counting references, would put a write in raft for each file, and could disagree with the
// disks. As it is, repair and removal also mend what a crash or a deleted file left. While a server joins or leaves, a file
// must be on a majority of the voters both before and after.
package replicas
