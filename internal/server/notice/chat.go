package notice

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/slowdoor/slowdoor/internal/config"
)

// chatRooms are the running sides of the settings' chats, by name. A room is made when it is
// first needed and outlives a reload, so the settings' bound on chats bounds the rooms too.
type chatRooms struct {
	open func(name string) *chatRoom

	mu     sync.Mutex
	byName map[string]*chatRoom
}

// tell queues a message for a chat. It applies no throttle.
func (rooms *chatRooms) tell(chat *config.Chat, m message) {
	rooms.mu.Lock()
	defer rooms.mu.Unlock()
	if rooms.byName[chat.Name] == nil {
		rooms.byName[chat.Name] = rooms.open(chat.Name)
	}
	room := rooms.byName[chat.Name]
	room.queue.add(func(ctx context.Context) error { return room.send(ctx, chat, m) })
}

// drain waits for the rooms' queues, but not for a service that has asked for a pause.
func (rooms *chatRooms) drain(ctx context.Context) {
	rooms.mu.Lock()
	all := slices.Collect(maps.Values(rooms.byName))
	rooms.mu.Unlock()
	for _, room := range all {
		room.queue.drainUnless(ctx, room.isRateLimited.Load)
	}
}

func (e *notice) isFor(chat *config.Chat) bool { return slices.Contains(chat.Topics, string(e.topic)) }

func wantsChat(e *notice) bool { return slices.ContainsFunc(e.Chats, e.isFor) }

// prepareChat leaves the deliveries to each chat's own queue, so a dead one delays no other.
func (n *Notifier) prepareChat(ctx context.Context, e *notice) ([]delivery, error) {
	if ok, err := n.withinThrottles(ctx, e, "", n.chat); !ok {
		return nil, err
	}
	m := describe(e)
	for _, chat := range e.Chats {
		if e.isFor(chat) {
			n.rooms.tell(chat, m)
		}
	}
	return nil, nil
}
